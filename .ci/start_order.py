#!/usr/bin/env python3
"""Writes crates/kohort/start-order.txt: the functions that a broker runs up to its first commit. Needs valgrind.

Without an argument it makes a release build with symbols; or give it such a binary.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
HEADER = "# Written by .ci/start_order.py, for build.rs: prefixes of mangled names, in two tiers.\n"
# A short prefix outlasts more changes to the code, and may bring in this much code that did not run.
SPARE_BYTES = 1024
# In a mangled name, the hash that tells one use of a generic function from another.
HASH = re.compile(r"(?<=17h)[0-9a-f]{1,16}(E.*)?$")


class Function(NamedTuple):
    name: str
    size: int
    ran: bool


def build() -> Path:
    # A change to the profile would change the hashes in the names.
    command = ["cargo", "rustc", "--release", "--package=kohort", "--bin=kohort", "--", "-Cstrip=none"]
    subprocess.run(command, cwd=ROOT, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"), "release/kohort")


def trace(binary: Path, fsync: str, scratch: Path) -> set[str]:
    calls, ready = scratch / "calls", scratch / "ready"
    valgrind = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    serve = ["serve", "--port=0", f"--data-dir={scratch}/data", f"--ready-file={ready}"]
    command = [*valgrind, f"--callgrind-out-file={calls}", str(binary), *serve, f"--override=kohort.fsync={fsync}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as broker:
        try:
            assert broker.stdout and broker.stdout.readline(), "the broker did not start"
            address = json.loads(ready.read_text())["bootstrap_servers"]
            for words in (
                "topic create orders",
                "produce orders",
                "consume orders --until-end --group=one --group-protocol=classic",
                "consume orders --until-end --group=other --group-protocol=consumer",
            ):
                client = [str(binary), *words.split(), f"--bootstrap-server={address}"]
                subprocess.run(client, input=b"record\n", stdout=subprocess.DEVNULL, check=True)
        finally:
            # It ends the process at once, so the code of a clean stop stays out.
            broker.send_signal(signal.SIGUSR1)
    return set(re.findall(r"^fn=([^'\n]+)", calls.read_text(), re.MULTILINE))


def functions(binary: Path, ran: set[str]) -> list[Function]:
    table = subprocess.check_output(["nm", "--print-size", "--defined-only", binary], text=True)
    symbols = re.findall(r"^(\w+) (\w+) [tT] ([\w$.]+)$", table, re.MULTILINE)
    # Identical functions share an address, and the section has the name of any one of them.
    reached = {address for address, _, name in symbols if name in ran}
    return sorted(Function(name, int(size, 16), address in reached) for address, size, name in symbols)


def prefixes(alike: list[Function], length: int) -> Iterator[str]:
    """The shortest prefixes that cover what ran among `alike`, which are in order."""
    for prefix, run in groupby(alike, lambda function: function.name[:length]):
        group = list(run)
        if not any(function.ran for function in group):
            continue
        if len(prefix) < length or sum(function.size for function in group if not function.ran) <= SPARE_BYTES:
            yield prefix
        else:
            yield from prefixes(group, length + 1)


def main() -> None:
    binary = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else build()
    ran: set[str] = set()
    for fsync in ("true", "false"):
        with tempfile.TemporaryDirectory() as scratch:
            ran |= trace(binary, fsync, Path(scratch))
    first = list(prefixes(functions(binary, ran), 8))
    # Another compiler gives other hashes. Then these keep the same functions near, among their namesakes.
    second = sorted({HASH.sub("", prefix) for prefix in first} - set(first))
    (ROOT / "crates/kohort/start-order.txt").write_text(HEADER + "\n".join([*first, "", *second, ""]))


if __name__ == "__main__":
    main()
