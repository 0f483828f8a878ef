"""A rebalance and a failed commit, with confluent-kafka."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from conftest import Kohort


def join(kohort: Kohort, name: str) -> Consumer:
    settings = {"group.id": "billing", "client.id": name, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": kohort.bootstrap_servers, **settings})
    consumer.subscribe(["orders"])
    return consumer


def poll_until_stable(kohort: Kohort, *consumers: Consumer) -> Any:  # noqa: ANN401
    """A consumer takes part in a rebalance only while it is polled, so another thread waits."""
    with ThreadPoolExecutor() as pool:
        stable = pool.submit(kohort.control, "wait", group="billing", members=len(consumers))
        while not stable.done():
            for consumer in consumers:
                consumer.poll(0.01)
    return stable.result()


def test_the_last_consumer_takes_over_every_partition(kohort: Kohort) -> None:
    with closing(join(kohort, "ann")) as ann:
        with closing(join(kohort, "bob")) as bob:
            group = poll_until_stable(kohort, ann, bob)
            assert [len(member["assignment"][0]["partitions"]) for member in group["members"]] == [3, 3]

        group = poll_until_stable(kohort, ann)
        assert group["members"][0]["assignment"] == [{"topic": "orders", "partitions": [0, 1, 2, 3, 4, 5]}]


def test_a_failed_commit_can_be_repeated(kohort: Kohort) -> None:
    producer = Producer({"bootstrap.servers": kohort.bootstrap_servers})
    producer.produce("orders", b"2 apples")
    assert producer.flush(30) == 0
    with closing(join(kohort, "ann")) as consumer:
        order = consumer.poll(30)
        assert order is not None

        kohort.control("inject", api="OffsetCommit", group="billing", error="REBALANCE_IN_PROGRESS")
        with pytest.raises(KafkaException) as failure:
            consumer.commit(message=order, asynchronous=False)
        assert failure.value.args[0].code() == KafkaError.REBALANCE_IN_PROGRESS

        consumer.commit(message=order, asynchronous=False)
        kohort.control("wait", group="billing", caught_up=True)
