"""One worker's share of the batches. A local worker runs `main`."""

import pickle
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path

from worldeval.datasets.guard import UnreadableError
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.models.gpus import Cost
from worldeval.policies.client import Client, connect
from worldeval.records import Checkpoint
from worldeval.tasks.batch import Batch
from worldeval.tasks.rig import Rig

Done = tuple[dict[Path, Cost], dict[Checkpoint, WorldEvalError]]  # and the checkpoints that failed


def _draw(rig: Rig, batches: list[Batch]) -> Done:
    spent: dict[Path, Cost] = {}
    failed: dict[Checkpoint, WorldEvalError] = {}
    missing = [each for each in batches if not each.is_drawn]  # a shard is tried again when its worker is lost
    for policy, its in groupby(missing, lambda each: each.loop.policy if each.loop else None):
        with connect(policy, rig.config) if policy else nullcontext() as client:
            for checkpoint, own in groupby(its, lambda each: each.loop.checkpoint if each.loop else None):
                try:
                    for take, cost in rig.draw(list(own), client if isinstance(client, Client) else None):
                        spent[take.video] = cost
                except (CheckpointError, UnreadableError) as error:
                    assert checkpoint
                    failed[checkpoint] = error
    return spent, failed


def draw(shard: bytes) -> bytes:
    """From a pickled rig and its batches, to what was done or the error that stopped it."""
    try:
        return pickle.dumps(_draw(*pickle.loads(shard)))
    except (WorldEvalError, OSError) as error:
        return pickle.dumps(error)


def main(file: Path) -> None:
    file.write_bytes(draw(file.read_bytes()))
