"""The workers' line protocol (see ../README.md), apart from any client library."""

import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

POLL_SECONDS = 0.1

_output = threading.Lock()


def say(*words: object) -> None:
    line = " ".join(" ".join(map(str, words)).split())
    with _output:
        print(line, flush=True)


@dataclass(frozen=True)
class Options:
    bootstrap: str
    group: str
    topic: str
    mode: str
    auto_commit: bool
    timers_ms: dict[str, int]


class Member:
    """What one consumer reports. Its library's callbacks all run on its own thread."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.must_leave = threading.Event()
        # Next offsets by partition. They outlive a poll, since a commit that a rebalance refused is tried again.
        self.uncommitted: dict[int, int] = {}
        self._owned: set[int] = set()

    def say(self, event: str, *words: object) -> None:
        say(event, self.name, *words)

    def assigned(self, partitions: Iterable[int]) -> None:
        self._owned.update(partitions)
        self.say("owns", *sorted(self._owned))

    def revoked(self, partitions: Iterable[int]) -> None:
        self._owned.difference_update(partitions)
        self.uncommitted = {key: offset for key, offset in self.uncommitted.items() if key in self._owned}
        self.say("owns", *sorted(self._owned))

    def lost(self, partitions: Iterable[int]) -> None:
        self.say("lost")
        self.revoked(partitions)

    def record(self, partition: int, offset: int, value: bytes) -> None:
        self.say("record", partition, offset, value.decode())
        self.uncommitted[partition] = offset + 1

    def committed(self) -> None:
        while self.uncommitted:
            self.say("committed", *self.uncommitted.popitem())


Consume = Callable[[Options, Member], None]
"""Runs a consumer until `must_leave` is set, then says `leaving` and closes it."""

Produce = Callable[[Options, list[tuple[int, bytes]]], None]
"""Writes values to partitions and waits until all are acknowledged."""


class PythonListener:
    """The rebalance callbacks, as kafka-python and aiokafka spell them."""

    def __init__(self, member: Member) -> None:
        self.member = member

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self.member.assigned(each.partition for each in assigned)

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.member.revoked(each.partition for each in revoked)

    def on_partitions_lost(self, lost: Iterable[Any]) -> None:
        self.member.lost(each.partition for each in lost)


def python_settings(options: Options, member: Member) -> dict[str, object]:
    """A consumer's settings, as kafka-python and aiokafka spell them."""
    return {
        "bootstrap_servers": options.bootstrap,
        "group_id": options.group,
        "client_id": member.name,
        "auto_offset_reset": "earliest",
        "enable_auto_commit": options.auto_commit,
    } | {key.replace(".", "_"): value for key, value in options.timers_ms.items()}


def serve(consume: Consume, produce: Produce) -> None:
    bootstrap, group, topic, mode, commit, *timers = sys.argv[1:]
    timers_ms = {key: int(value) for key, value in (timer.split("=") for timer in timers)}
    options = Options(bootstrap, group, topic, mode, commit == "auto", timers_ms)

    def run(member: Member) -> None:
        member.say("joining")
        try:
            consume(options, member)
        except Exception:  # noqa: BLE001 - a consumer that dies unseen would look like a slow broker
            traceback.print_exc()
            os._exit(1)
        member.say("left")

    members: dict[str, Member] = {}
    threads: list[threading.Thread] = []
    say("ready")
    for line in sys.stdin:
        match line.split():
            case ["join", name]:
                members[name] = Member(name)
                threads.append(threading.Thread(target=run, args=[members[name]], daemon=True))
                threads[-1].start()
            case ["leave", name]:
                members.pop(name).must_leave.set()
            case ["produce", partitions, first, count]:
                values = range(int(first), int(first) + int(count))
                produce(options, [(value % int(partitions), str(value).encode()) for value in values])
                say("produced")
            case _:
                sys.exit(f"unknown command: {line!r}")
    for member in members.values():
        member.must_leave.set()
    for thread in threads:
        thread.join()
