"""The worker for confluent-kafka, and so for librdkafka."""

from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from protocol import POLL_SECONDS, Member, Options, serve

MODES = {
    "eager": {},
    "cooperative": {"partition.assignment.strategy": "cooperative-sticky"},
    "consumer": {"group.protocol": "consumer"},
}


def consume(options: Options, member: Member) -> None:
    settings: dict[str, Any] = {
        "bootstrap.servers": options.bootstrap,
        "group.id": options.group,
        "client.id": member.name,
        "auto.offset.reset": "earliest",
        "enable.auto.commit": options.auto_commit,
        "error_cb": lambda error: member.say("error", error),
    }
    consumer = Consumer(settings | MODES[options.mode] | options.timers_ms)
    consumer.subscribe(
        [options.topic],
        on_assign=lambda _, partitions: member.assigned(each.partition for each in partitions),
        on_revoke=lambda _, partitions: member.revoked(each.partition for each in partitions),
        on_lost=lambda _, partitions: member.lost(each.partition for each in partitions),
    )
    while not member.must_leave.is_set():
        if (message := consumer.poll(POLL_SECONDS)) is not None:
            match message.error(), message.partition(), message.offset(), message.value():
                case None, int(partition), int(offset), bytes(value):
                    member.record(partition, offset, value)
                case _:
                    member.say("error", message.error())
        if member.uncommitted and not options.auto_commit:
            try:
                offsets = [TopicPartition(options.topic, *each) for each in member.uncommitted.items()]
                consumer.commit(offsets=offsets, asynchronous=False)
                member.committed()
            except KafkaException as error:
                member.say("error", error)
    member.say("leaving")
    consumer.close()


def produce(options: Options, records: list[tuple[int, bytes]]) -> None:
    def check(error: KafkaError | None, _: Message) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer({"bootstrap.servers": options.bootstrap})
    for partition, value in records:
        producer.produce(options.topic, value, partition=partition, on_delivery=check)
    producer.flush()


serve(consume, produce)
