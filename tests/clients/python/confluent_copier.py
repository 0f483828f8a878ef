"""The copier for confluent-kafka, and so for librdkafka. ../README.md says what it does."""

import os
import sys
import threading
import time
from contextlib import closing
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

BOOTSTRAP, INPUT, OUTPUT, TRANSACTIONAL_ID = sys.argv[1:]
COMMON: dict[str, Any] = {
    "bootstrap.servers": BOOTSTRAP,
    "reconnect.backoff.max.ms": 500,
    "log_level": 2,
    # Going back to the bootstrap servers retires every broker: see `restart_when_stuck`.
    "metadata.recovery.strategy": "none",
}
CONSUMER: dict[str, Any] = {
    "group.id": OUTPUT,
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
    "isolation.level": "read_committed",
    "session.timeout.ms": 3000,
    "heartbeat.interval.ms": 300,
}
MAX_RECORDS = 500
TIMEOUT_SECONDS = 8
progress = threading.Event()


def restart_when_stuck() -> None:
    """librdkafka 2.16 keeps a retired broker as the group's coordinator, and then waits for it past any timeout."""
    while progress.wait(TIMEOUT_SECONDS + 2):
        progress.clear()
    print(TRANSACTIONAL_ID, "is stuck in the library, and restarts", file=sys.stderr, flush=True)
    os.execv(sys.executable, sys.orig_argv)


def poll(consumer: Consumer, pending: list[tuple[int, int, bytes]]) -> None:
    """Record by record, since a batch from `consume` can outlive a rebalance in its midst."""
    while len(pending) < MAX_RECORDS and (message := consumer.poll(0 if pending else 0.1)) is not None:
        match message.error(), message.partition(), message.offset(), message.value():
            case None, int(partition), int(offset), bytes(value):
                pending.append((partition, offset, value))
            case _:
                raise KafkaException(message.error())


def copy_until_error() -> None:
    producer = Producer(COMMON | {"transactional.id": TRANSACTIONAL_ID})
    producer.init_transactions(TIMEOUT_SECONDS)
    pending: list[tuple[int, int, bytes]] = []
    with closing(Consumer(COMMON | CONSUMER)) as consumer:
        consumer.subscribe([INPUT], on_revoke=lambda _, __: pending.clear())
        while True:
            progress.set()
            poll(consumer, pending)
            if not pending:
                continue
            group = consumer.consumer_group_metadata()
            producer.begin_transaction()
            for partition, _, value in pending:
                producer.produce(OUTPUT, b"copy of " + value, partition=partition)
            ends = {partition: offset + 1 for partition, offset, _ in pending}
            offsets = [TopicPartition(INPUT, *each) for each in ends.items()]
            producer.flush(TIMEOUT_SECONDS)
            producer.send_offsets_to_transaction(offsets, group, TIMEOUT_SECONDS)
            print("written", flush=True)
            time.sleep(0.02)
            producer.commit_transaction(TIMEOUT_SECONDS)
            pending.clear()


threading.Thread(target=restart_when_stuck, daemon=True).start()
while True:
    progress.set()
    try:
        copy_until_error()
    except KafkaException as error:
        print(TRANSACTIONAL_ID, error, file=sys.stderr)
        time.sleep(0.1)
