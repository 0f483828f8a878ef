"""The worker for kafka-python."""

from collections.abc import Iterable

from kafka import ConsumerRebalanceListener, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.errors import KafkaError

from protocol import POLL_SECONDS, Member, Options, python_settings, serve

MODES = {"eager": {}, "cooperative": {"partition_assignment_strategy": [CooperativeStickyAssignor]}}


class Listener(ConsumerRebalanceListener):
    def __init__(self, member: Member) -> None:
        self.member = member

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.member.assigned(each.partition for each in assigned)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.member.revoked(each.partition for each in revoked)

    def on_partitions_lost(self, lost: Iterable[TopicPartition]) -> None:
        self.member.lost(each.partition for each in lost)


def consume(options: Options, member: Member) -> None:
    consumer = KafkaConsumer(**python_settings(options, member), **MODES[options.mode])
    consumer.subscribe([options.topic], listener=Listener(member))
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
