"""Taking turns between processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from worldeval.progress import say


@contextmanager
def turn(path: Path, waiting: str) -> Iterator[None]:
    """Hold a lock that the system frees if this process dies, and that any user may take."""
    lock = FileLock(path, mode=0o666)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(waiting)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
