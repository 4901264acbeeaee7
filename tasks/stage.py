"""What the stages share."""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.utilities.annotations import quote

from worldeval.progress import counted

P = ParamSpec("P")
T = TypeVar("T")


def stage(function: Callable[P, T]) -> Callable[P, T]:
    """A Prefect task. Skipping finished work is the store's job, so Prefect neither hashes nor keeps anything."""
    tracked: Any = task(name=function.__name__.replace("_", "-"), cache_policy=NO_CACHE, persist_result=False)(function)

    @wraps(function)
    def call(*arguments: P.args, **named: P.kwargs) -> T:
        if FlowRunContext.get() is None:  # called by a command that is not a flow, and needs no Prefect server
            return function(*arguments, **named)
        # Quoted, or Prefect would walk through every episode in search of futures.
        return tracked(*map(quote, arguments), **named)

    return call


def batches(items: Sequence[T], size: int, doing: str) -> Iterator[Sequence[T]]:
    starts = range(0, len(items), size)
    return (items[start : start + size] for start in counted(starts, len(starts), f"{doing}, in batches"))
