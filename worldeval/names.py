"""Ordering and matching the names of episodes, cameras and checkpoints."""

import re


def natural(name: object) -> list[str | int]:
    """A sort key under which step_900 comes before step_1000."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(name)))]


def plain(checkpoint: str) -> str:
    """A checkpoint's name as a spreadsheet leaves it, so that 000500 matches 500."""
    return str(int(checkpoint)) if checkpoint.isdecimal() else checkpoint


def camera(name: str) -> str:
    return name.removeprefix("observation.images.")


def label(checkpoint: str) -> tuple[str, str]:
    """`<policy>/<checkpoint>` in the form in which it is matched."""
    policy, _, name = checkpoint.casefold().partition("/")
    return policy, plain(name)
