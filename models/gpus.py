"""This machine's GPUs: which they are, whose turn it is, and how long they work."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch

from worldeval.errors import WorldEvalError
from worldeval.locks import turn

LOCKS = Path("/tmp/worldeval-gpus")  # not under TMPDIR, which differs between users and jobs

Cost = dict[str, float]


def visible() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them."""
    count, named = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else list(map(str, range(count)))


def identities() -> list[str]:
    return [str(torch.cuda.get_device_properties(index).uuid) for index in range(torch.cuda.device_count())]


@contextmanager
def exclusive() -> Iterator[None]:
    """Wait until no other run, of any project, has one of these GPUs."""
    with ExitStack() as held:
        for name in sorted(identities()):  # in one order, so that two runs cannot wait for each other
            with suppress(FileExistsError):
                LOCKS.mkdir()
                LOCKS.chmod(0o777)
            held.enter_context(turn(LOCKS / name, f"Waiting for another run to leave the GPU {name}."))
        yield


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise WorldEvalError(
            f"Memory ran out: {error}\nFree some, or make clips smaller, and run again. All finished work is kept."
        ) from error


def add(cost: Cost, more: Cost) -> None:
    cost.update({name: cost.get(name, 0) + amount for name, amount in more.items()})


@contextmanager
def timed(cost: Cost, devices: int = 1) -> Iterator[None]:
    start = time.monotonic()
    yield
    seconds = (time.monotonic() - start) * devices
    add(cost, {"model_seconds": seconds, "gpu_seconds": seconds * torch.cuda.is_available()})
