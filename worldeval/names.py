"""Ordering and matching the names of episodes, cameras and checkpoints."""

import re
import unicodedata
from fnmatch import fnmatchcase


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


def fits(checkpoint: str, pattern: str) -> bool:
    """Whether `<policy>/<checkpoint>` is one that a user means by a name, a label or a pattern."""
    whole = pattern if "/" in pattern else f"*/{pattern}"
    parts = zip(checkpoint.split("/", 1), whole.split("/", 1), strict=True)
    return all(
        matched(ours) == matched(theirs) or fnmatchcase(ours.casefold(), theirs.strip().casefold())
        for ours, theirs in parts
    )


def steps(run: list[str]) -> list[int]:
    """Rising training steps, from the number after `step` in each name, or else the first in which the names differ."""
    numbers = [re.findall(r"step\W?_?(\d+)", name.lower()) or re.findall(r"\d+", name) for name in run]
    columns = enumerate(zip(*filter(None, numbers), strict=False))
    place = next((place for place, column in columns if len(set(column)) > 1), -1)
    found = [-1]
    for own in numbers:
        found.append(max(found[-1] + 1, int(own[place][-15:]) if own else 0))
    return found[1:]


def slug(name: str) -> str:
    """A name that Prefect takes for any of its objects."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower())) or name.encode().hex()
