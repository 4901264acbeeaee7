"""Showing progress, on standard error and to whoever follows it."""

import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Protocol

from rich.console import Console
from rich.progress import track

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Follower(Protocol):
    def said(self, message: str) -> None: ...

    def reached(self, doing: str, done: int, total: int) -> None: ...


follower: ContextVar[Follower | None] = ContextVar("follower", default=None)
quiet = ContextVar("quiet", default=False)  # in a thread whose work another one counts


def say(message: str) -> None:
    console.print(message)
    if other := follower.get():
        other.said(message)


def counted[T](items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """A bar on a terminal. In a log, a line at the start and every half minute."""
    if quiet.get():
        yield from items
        return
    bar, shown = console.is_terminal and total, -float("inf")
    for done, item in enumerate(track(items, doing, total, console=console) if bar else items):
        if not bar and time.monotonic() - shown > 30:
            say(f"{doing}: {done} of {total}")
            shown = time.monotonic()
        if other := follower.get():
            other.reached(doing, done, total)
        yield item
