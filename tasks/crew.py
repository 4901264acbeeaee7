"""Sharing batches among the GPUs of this machine, or of a Ray cluster."""

import logging
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

from worldeval.config import GenerateConfig
from worldeval.errors import WorldEvalError
from worldeval.models import gpus
from worldeval.progress import counted
from worldeval.records import Episode
from worldeval.tasks import shard
from worldeval.tasks.batch import Batch
from worldeval.tasks.rig import Rig
from worldeval.tasks.stage import named

AGAIN = "Run again to go on from the videos that are finished."
Split = Callable[[int], list[bytes]]  # into shards for at most so many workers


class Worker(NamedTuple):
    is_busy: Callable[[], bool]
    result: Callable[[], bytes]


def size(settings: GenerateConfig) -> int:
    """Of the crew on this machine."""
    cards = len(gpus.visible())
    if (workers := settings.workers or max(1, cards)) > cards > 0:
        raise WorldEvalError(f"generate.workers is {workers}, and each needs a GPU. Set it to {cards} or less.")
    return workers


@contextmanager
def _local(settings: GenerateConfig, split: Split) -> Iterator[list[Worker]]:
    cards, shards = gpus.visible(), split(size(settings))
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // len(shards)))}

    def start(number: int) -> Worker:
        (file := folder / str(number)).write_bytes(shards[number])
        card = {"CUDA_VISIBLE_DEVICES": cards[number]} if cards else {}
        command = [sys.executable, "-m", "worldeval.quick", f"{shard.__name__}:main", str(file)]
        process = stack.enter_context(subprocess.Popen(command, stdout=2, env=os.environ | threads | card))
        stack.callback(process.kill)

        def result() -> bytes:
            if process.wait():
                raise WorldEvalError(f"Worker {number + 1} stopped with the status {process.returncode}. {AGAIN}")
            return file.read_bytes()

        return Worker(lambda: process.poll() is None, result)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        yield list(map(start, range(len(shards))))


@contextmanager
def _on_ray(settings: GenerateConfig, split: Split) -> Iterator[list[Worker]]:
    """A task is a whole shard, because Ray does not give the next task of a process the GPU that holds its model."""
    try:
        import ray
        from prefect_ray import RayTaskRunner
        from prefect_ray.context import remote_options
    except ImportError as error:
        raise WorldEvalError("generate.ray needs Ray. Install WorldEval's extra: `pip install '.[ray]'`.") from error

    def start(number: int) -> Worker:
        draw = named(shard.draw, "draw-shard", f"draw shard {number + 1} of {len(shards)}")
        future = runner.submit(draw, {"shard": shards[number]})
        return Worker(lambda: not ray.wait([future.wrapped_future], timeout=0)[0], future.result)

    try:
        with ray.init(settings.ray, logging_level=logging.ERROR), RayTaskRunner() as runner:
            cards, machines = int(ray.cluster_resources().get("GPU", 0)), sum(each["Alive"] for each in ray.nodes())
            shards = split(settings.workers or cards or machines)
            with remote_options(num_gpus=min(cards, 1), max_calls=1, scheduling_strategy="SPREAD"):
                yield list(map(start, range(len(shards))))
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise WorldEvalError(f"The Ray cluster at {settings.ray} failed: {error}\n{AGAIN}") from error


def draw(rig: Rig, batches: list[Batch], on_drawn: Callable[[Episode, Path], None]) -> list[shard.Done]:
    def split(count: int) -> list[bytes]:
        return [pickle.dumps((rig, batches[first::count])) for first in range(min(count, len(batches)))]

    settings = rig.config.generate
    torch.cuda.empty_cache()  # what earlier stages left would be lost to the first worker
    with (_on_ray if settings.ray else _local)(settings, split) as workers:
        for batch in counted(batches, len(batches), f"Generating videos on {len(workers)} workers, in batches"):
            while not batch.is_drawn and any(each.is_busy() for each in workers):
                time.sleep(0.2)
            for take in batch.takes if batch.is_drawn else ():
                on_drawn(take.scene, take.video)
        results = [pickle.loads(each.result()) for each in workers]
    if error := next((each for each in results if isinstance(each, Exception)), None):
        raise error
    return results
