"""Ordering and matching the names of episodes and checkpoints."""

import re


def natural(name: object) -> list[str | int]:
    """A sort key under which step_900 comes before step_1000."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(name)))]


def plain(checkpoint: str) -> str:
    """A checkpoint's name as a spreadsheet leaves it, so that 000500 matches 500."""
    return str(int(checkpoint)) if checkpoint.isdecimal() else checkpoint
