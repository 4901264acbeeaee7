"""What the operator did in recorded episodes, and what a checkpoint would do there, as files of signals."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from worldeval.datasets.clips import signal
from worldeval.datasets.meaning import Meaning
from worldeval.errors import UnsafeError
from worldeval.models import gpus
from worldeval.policies import loop
from worldeval.policies.client import Client
from worldeval.policies.precomputed import Precomputed
from worldeval.records import Checkpoint, Episode
from worldeval.store import key, read_arrays, seed_from, write_arrays, write_json
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run

VERSION = 3
VETTED = 20  # recordings on which a checkpoint's actions are checked, in closed loop

Cut = Callable[[Episode], np.ndarray]  # gives the frame indices of its clips


def recorded(run: Run, episode: Episode, cut: Cut) -> Path:
    path = run.store.path("signals", key(VERSION, episode.digest, cut(episode).tolist()))
    if run.store.needs("encode", path):
        write_arrays(path, {"action": signal(episode.recording.actions(), cut(episode), episode.frames - 1)})
    return path


def actions_in(paths: Iterable[Path]) -> np.ndarray:
    return np.vstack([window for path in paths for window in read_arrays(path)["action"]])


def _paths(
    run: Run, data: Data, client: Client | Precomputed, checkpoint: Checkpoint, episodes: list[Episode], cut: Cut
) -> list[Path]:
    asked, paths = key(VERSION, client.identity(checkpoint), data.actions), []
    for each in episodes:
        seen = each.digest, each.instruction, each.policy_seed, cut(each).tolist()
        paths.append(run.store.path("signals", key(asked, seen)))
    return paths


def stored(run: Run, data: Data, client: Client | Precomputed, checkpoint: Checkpoint) -> bool:
    """Whether it can be vetted without being loaded."""
    return all(each.exists() for each in _paths(run, data, client, checkpoint, shown(data), data.cutter.segments))


def replayed(
    run: Run, data: Data, client: Client | Precomputed, checkpoint: Checkpoint, episodes: list[Episode], cut: Cut
) -> list[Path]:
    paths = _paths(run, data, client, checkpoint, episodes, cut)
    if missing := {path: each for path, each in zip(paths, episodes, strict=True) if run.store.needs("encode", path)}:
        with gpus.timed(run.spent[checkpoint]):
            client.load(checkpoint)
            for (path, episode), steps in zip(missing.items(), client.replay(list(missing.values())), strict=True):
                action, latent = (signal(each, cut(episode), episode.frames - 1) for each in steps)
                source = np.full(len(action), seed_from(checkpoint.digest))
                arrays = {"action": action, "policy2vec": latent, "checkpoint": source}
                if isinstance(client, Client):  # as the robot would get them: (queries, horizon, width)
                    arrays["chunks"] = steps[0].reshape(-1, client.facts.horizon, episode.action_dim)
                write_arrays(path, arrays)
    return paths


def shown(data: Data) -> list[Episode]:
    """The recordings that every checkpoint is shown."""
    return data.recordings[:: -(-len(data.recordings) // VETTED)] if data.mode == "closed_loop" else data.scenes


def vet(run: Run, data: Data, client: Client | Precomputed, checkpoint: Checkpoint, meaning: Meaning) -> list[Path]:
    """Raise CheckpointError if it cannot be ranked. Returns its signals for `shown(data)`."""
    closed, cut = data.mode == "closed_loop", data.cutter.segments
    paths = replayed(run, data, client, checkpoint, shown(data), cut)
    if objection := meaning.objection(actions_in(paths), actions_in(recorded(run, each, cut) for each in shown(data))):
        raise UnsafeError("unlike_data", objection)
    if not (closed and isinstance(client, Client)):
        return paths
    for fps, body in data.bodies.items():
        needs = key(VERSION, client.identity(checkpoint), data.cutter.cameras, fps, (body.unknown > 0).tolist())
        if not (supplied := run.store.path("supplied", needs, ".json")).exists():
            client.load(checkpoint)
            loop.require_inputs(client, next(each for each in data.scenes if each.fps == fps), data.cutter, body)
            write_json(supplied, True)
    return paths
