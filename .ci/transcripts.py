#!/usr/bin/env python3
"""transcripts.py [BINARY]: runs the commands that the first pages show, and compares what they print.

A command follows `$ ` in a `console` block, and the lines below it are its stdout, where `...` stands for any text.
With a BINARY, that takes the place of what `cargo install` would build.
"""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
PAGES = ["README.md", "docs/getting-started.md"]
SHOWN_ADDRESS = "127.0.0.1:9092"
TIMEOUT_SECONDS = 120


def transcript(page: str) -> Iterator[tuple[str, str]]:
    for block in re.findall(r"^```console\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            yield command, shown


def steady(text: str) -> str:
    """Durations and generations depend on timing, and the widths of columns on those."""
    return re.sub(r" +", " ", re.sub(r"\b([\d.]+ m?s|generation \d+)\b", "VARIES", text))


def compare(printed: str, shown: str) -> None:
    pattern = ".*".join(re.escape(part) for part in steady(shown).split("..."))
    if not re.fullmatch(pattern, steady(printed), re.DOTALL):
        sys.exit(f"The page shows:\n{shown}\nBut the command printed:\n{printed}")


def install(command: str, prefix: Path) -> None:
    if len(sys.argv) > 1:
        (prefix / "bin").mkdir(exist_ok=True)
        (prefix / "bin/kohort").unlink(missing_ok=True)
        (prefix / "bin/kohort").symlink_to(Path(sys.argv[1]).resolve())
    else:
        # A debug build shares most of its dependencies with the tests, where a release build takes ten minutes.
        subprocess.run(["nice", *command.split(), "--debug", "--quiet", "--root", prefix], cwd=ROOT, check=True)


@contextmanager
def serve(command: str, shown: str, directory: Path) -> Iterator[str]:
    """Runs the broker on free ports, and points later commands at them."""
    ready_file = directory / "ready.json"
    arguments = [*command.split(), "--port=0", f"--ready-file={ready_file}"]
    with subprocess.Popen(arguments, cwd=directory, stdout=subprocess.PIPE, text=True) as broker:
        try:
            subprocess.run(["kohort", "wait", f"--ready-file={ready_file}", f"--timeout={TIMEOUT_SECONDS}"], check=True)
            ready = json.loads(ready_file.read_text())
            address = ready["bootstrap_servers"]
            os.environ.update(KOHORT_BOOTSTRAP=address, KOHORT_URL=ready["url"])
            assert broker.stdout
            compare(broker.stdout.readline().replace(address, SHOWN_ADDRESS), shown)
            yield address
        finally:
            broker.kill()
            clear_variables()


def clear_variables() -> None:
    for name in [name for name in os.environ if name.startswith(("KAFKA_", "KOHORT_"))]:
        del os.environ[name]


def follow(page: str, prefix: Path) -> None:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()))
        address = None
        for command, shown in transcript(page):
            print(f"{page}: $ {command}", flush=True)
            if command.startswith("cargo install "):
                install(command, prefix)
            elif command.startswith("cargo test "):
                if f"step {command}" not in (ROOT / ".ci/run").read_text("utf-8").splitlines():
                    sys.exit("That is not a step of .ci/run.")
            elif command.startswith("kohort serve "):
                address = stack.enter_context(serve(command, shown, directory))
            elif address:
                # `timeout` ends a whole pipeline, and not just its shell.
                shell = ["timeout", str(TIMEOUT_SECONDS), "bash", "-eo", "pipefail", "-c"]
                script = command.replace(SHOWN_ADDRESS, address)
                printed = subprocess.check_output([*shell, script], cwd=directory, stdin=subprocess.DEVNULL, text=True)
                compare(printed, shown)
            else:
                sys.exit("The page has not started a broker yet.")
        if not address:
            sys.exit(f"{page} starts no broker.")


def main() -> None:
    clear_variables()
    with TemporaryDirectory() as prefix:
        os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
        for page in PAGES:
            follow(page, Path(prefix))


if __name__ == "__main__":
    main()
