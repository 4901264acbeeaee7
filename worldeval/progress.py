"""Showing progress, on standard error."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def counted(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """A bar on a terminal. In a log, a line at the start and every half minute."""
    if console.is_terminal and total:
        yield from track(items, doing, total, console=console)
        return
    shown = -float("inf")
    for done, item in enumerate(items):
        if time.monotonic() - shown > 30:
            say(f"{doing}: {done} of {total}")
            shown = time.monotonic()
        yield item
