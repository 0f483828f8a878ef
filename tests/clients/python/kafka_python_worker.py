"""The worker for kafka-python."""

from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import KafkaError

from protocol import POLL_SECONDS, Member, Options, PythonListener, python_settings, serve

MODES = {"eager": {}, "cooperative": {"partition_assignment_strategy": [CooperativeStickyAssignor]}}


class Listener(PythonListener, ConsumerRebalanceListener):
    pass


def consume(options: Options, member: Member) -> None:
    consumer = KafkaConsumer(**python_settings(options, member), **MODES[options.mode])
    consumer.subscribe([options.topic], listener=Listener(member))
    # A leader that assigns before it has metadata rejoins, and hangs for good if a poll times out during that join.
    consumer.partitions_for_topic(options.topic)
    while not member.must_leave.is_set():
        try:
            for batch in consumer.poll(POLL_SECONDS * 1000).values():
                for record in batch:
                    member.record(record.partition, record.offset, record.value)
            if member.uncommitted and not options.auto_commit:
                consumer.commit()
                member.committed()
        except KafkaError as error:
            member.say("error", error)
    member.say("leaving")
    consumer.close()


def produce(options: Options, records: list[tuple[int, bytes]]) -> None:
    producer = KafkaProducer(bootstrap_servers=options.bootstrap)
    for sent in [producer.send(options.topic, value, partition=partition) for partition, value in records]:
        sent.get()
    producer.close()


serve(consume, produce)
