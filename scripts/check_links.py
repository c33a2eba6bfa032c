#!/usr/bin/env python3
"""Fails if a link between the project's Markdown files, or a path of a manual page in any other
file, leads nowhere."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(file: Path) -> Iterator[tuple[Path, str]]:
    """Each target, with the folder that it is relative to."""
    if file.suffix == ".md":
        for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(file))):
            if not re.match(r"[a-z]+:", target):
                yield file.parent, file.name + target if target.startswith("#") else target
    for target in re.findall(r"(?<![\w/-])docs/[\w/-]+\.md", file.read_text(errors="ignore")):
        yield ROOT, target


def main() -> int:
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, check=True, capture_output=True)
    broken = 0
    for name in listed.stdout.decode().split("\0")[:-1]:
        for folder, target in links(ROOT / name):
            path, _, anchor = target.partition("#")
            if not (folder / path).exists() or (anchor and anchor not in anchors(folder / path)):
                print(f"{name}: the link to {target} leads nowhere", file=sys.stderr)
                broken += 1
    return min(broken, 1)


if __name__ == "__main__":
    sys.exit(main())
