"""Ordering and matching the names of episodes, cameras and checkpoints."""

import re
import unicodedata


def natural(name: object) -> list[str | int]:
    """A sort key under which step_900 comes before step_1000."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", str(name)))]


def plain(name: str) -> str:
    """A name as a spreadsheet leaves it, so that 000500 and 500.0 match 500."""
    return str(int(number[1])) if (number := re.fullmatch(r"(\d+)([.,]0+)?", name)) else name


def matched(name: str) -> str:
    """A name in the form in which it is compared."""
    return plain(" ".join(unicodedata.normalize("NFKC", name).casefold().split()))


def camera(name: str) -> str:
    return name.removeprefix("observation.images.")


def label(checkpoint: str) -> tuple[str, str]:
    """`<policy>/<checkpoint>` in the form in which it is matched."""
    policy, _, name = checkpoint.partition("/")
    return matched(policy), matched(name)
