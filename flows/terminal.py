"""Running flows from a terminal, where there may be no Prefect server but a temporary one."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker


@contextmanager
def history_kept() -> Iterator[None]:
    """Send the tasks' events and logs before exit, which stops a temporary server and would lose them."""
    try:
        yield
    finally:
        EventsWorker.drain_all()
        APILogWorker.drain_all()
