"""Running flows from a terminal, where there may be no Prefect server but a temporary one."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from prefect import Flow
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from worldeval import quick


@contextmanager
def ready(name: str) -> Iterator[Flow[..., Any]]:
    """The flow of this name. Importing it takes about as long as starting a temporary server, so both go at once."""
    settings = get_current_settings()
    with ThreadPoolExecutor(1) as meanwhile:
        if not settings.api.url and settings.server.ephemeral.enabled:
            from prefect.server.api.server import SubprocessASGIServer

            meanwhile.submit(SubprocessASGIServer().start)  # if it fails, the flow tries again and says why
        flow = quick.imported(f"worldeval.flows.{name}:{name}")
    try:
        yield flow
    finally:  # before exit, which stops a temporary server and would lose the tasks' events and logs
        EventsWorker.drain_all()
        APILogWorker.drain_all()
