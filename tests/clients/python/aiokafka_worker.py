"""The worker for aiokafka. Each member has an event loop of its own."""

import asyncio

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener
from aiokafka.errors import KafkaError

from protocol import POLL_SECONDS, Member, Options, PythonListener, python_settings, serve


class Listener(PythonListener, ConsumerRebalanceListener):
    pass


async def consume(options: Options, member: Member) -> None:
    consumer = AIOKafkaConsumer(**python_settings(options, member))
    consumer.subscribe([options.topic], listener=Listener(member))
    async with consumer:
        while not member.must_leave.is_set():
            try:
                batches = await consumer.getmany(timeout_ms=POLL_SECONDS * 1000)
                for batch in batches.values():
                    for record in batch:
                        member.record(record.partition, record.offset, record.value)
                if member.uncommitted and not options.auto_commit:
                    await consumer.commit()
                    member.committed()
            except KafkaError as error:
                member.say("error", error)
        member.say("leaving")


async def produce(options: Options, records: list[tuple[int, bytes]]) -> None:
    async with AIOKafkaProducer(bootstrap_servers=options.bootstrap) as producer:
        sent = [await producer.send(options.topic, value, partition=partition) for partition, value in records]
        await asyncio.gather(*sent)


serve(
    lambda options, member: asyncio.run(consume(options, member)),
    lambda options, records: asyncio.run(produce(options, records)),
)
