#!/usr/bin/env python3
"""Checks that each relative link in the Markdown leads to a file, and to a heading if it names one."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Their links are checked in the pages that are generated from them.
TEMPLATES = ":!crates/*/src/*"


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def main() -> None:
    names = subprocess.check_output(["git", "ls-files", "*.md", TEMPLATES], cwd=ROOT, text=True).splitlines()
    broken = [f"{name}: {link} leads nowhere" for name in names for link in broken_links(ROOT / name)]
    if broken:
        sys.exit("\n".join(broken))


if __name__ == "__main__":
    main()
