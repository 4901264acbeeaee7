"""What the stages share: each is a Prefect task, whose messages and progress show in the Prefect UI."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any
from uuid import UUID

from prefect import Task, get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext

from worldeval import progress
from worldeval.report.notices import markdown

QUIET_SECONDS = 2  # between updates of a bar
_work: ContextVar[Callable[[], None]] = ContextVar("work")


class _Follower:
    """One for a run of a flow, whose one bar shows what is being done now."""

    def __init__(self, flow_run: UUID) -> None:
        self._bar: Any = create_progress_artifact(0, description="Starting")
        self._shown = 0.0

    def said(self, message: str) -> None:
        get_run_logger().info(message)

    def reached(self, doing: str, done: int, total: int) -> None:
        if time.monotonic() - self._shown > QUIET_SECONDS:
            update_progress_artifact(self._bar, 100 * done / max(total, 1), markdown(doing))
            self._shown = time.monotonic()

    def follow[T](self, name: str, work: Callable[[], T]) -> T:
        token = progress.follower.set(self)
        try:
            result = work()
        finally:
            progress.follower.reset(token)
        update_progress_artifact(self._bar, 100, markdown(f"Finished {name}"))
        return result


_follower = lru_cache(maxsize=4)(_Follower)


def named[**P, T](function: Callable[P, T], kind: str, name: str) -> Task[P, T]:
    """Skipping finished work is the store's job, so Prefect neither hashes nor keeps anything."""
    return Task(function, name=kind, task_run_name=lambda: name, cache_policy=NO_CACHE, persist_result=False)


def _step() -> None:
    _work.get()()


def tracked[T](kind: str, name: str, work: Callable[[], T]) -> T:
    """Do `work` as a Prefect task. Prefect sees no argument or result, which it would walk through and pickle."""
    if not (context := FlowRunContext.get()) or not context.flow_run:  # a command that needs no Prefect server
        return work()
    results: list[T] = []
    follower = _follower(context.flow_run.id)
    token = _work.set(lambda: results.append(follower.follow(name, work)))
    try:
        named(_step, kind, name)()
    finally:
        _work.reset(token)
    return results[0]


def stage[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    name = function.__name__.replace("_", "-")
    return wraps(function)(lambda *given, **more: tracked(name, name, lambda: function(*given, **more)))
