"""Encode, continued: the signals, from recorded actions and from what the checkpoints do in recorded episodes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worldeval.config import PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.policies.checkpoints import reference
from worldeval.policies.client import connect
from worldeval.progress import counted
from worldeval.records import Checkpoint, Episode
from worldeval.store import key, seed_from, write_arrays
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

VERSION = 1


@dataclass(frozen=True)
class Signals:
    training: dict[str, dict[str, Path]]  # by an episode's digest, then by projection
    scenes: dict[tuple[Checkpoint, str], Path]  # by checkpoint and a scene's digest
    pool: set[str]  # the labels of the checkpoints whose rollouts or latents the adapter learns from


def projection(signal: str, policy: str) -> str:
    """Actions mean the same whoever gave them. Latents mean something only within their training run."""
    return signal if signal == "action" else f"{signal}/{policy}"


def _recorded(run: Run, data: Data, episode: Episode) -> Path:
    path = run.store.path("signals", key(VERSION, episode.digest, data.cutter.windows(episode).tolist()))
    if run.store.needs("encode", path):
        write_arrays(path, {"action": data.cutter.signal(episode, episode.recording.actions())})
    return path


def _replayed(
    run: Run, data: Data, policy: PolicyConfig, wanted: dict[Checkpoint, list[Episode]]
) -> dict[tuple[Checkpoint, str], Path]:
    paths, missing = {}, {}
    for checkpoint, episodes in wanted.items():
        for episode in episodes:
            seen = episode.digest, episode.instruction, episode.policy_seed, data.cutter.windows(episode).tolist()
            path = run.store.path("signals", key(VERSION, policy.loader, checkpoint.digest, seen))
            paths[checkpoint, episode.digest] = path
        if own := [each for each in episodes if run.store.needs("encode", paths[checkpoint, each.digest])]:
            missing[checkpoint] = own
    if missing:
        with connect(policy, run.config.state / "logs" / f"{policy.name}.log") as client:
            for checkpoint, episodes in counted(missing.items(), len(missing), f"Running {policy.name}'s checkpoints"):
                client.load(checkpoint)
                for episode, steps in zip(episodes, client.replay(episodes), strict=True):
                    action, latent = (data.cutter.signal(episode, each) for each in steps)
                    source = np.full(len(action), seed_from(checkpoint.digest))
                    arrays = {"action": action, "policy2vec": latent, "checkpoint": source}
                    write_arrays(paths[checkpoint, episode.digest], arrays)
    return paths


def _pairs(policy: PolicyConfig, data: Data) -> list[tuple[Checkpoint, Episode]]:
    """An episode teaches latents only with the checkpoint that produced it; a demonstration, with the reference."""
    own = {each.label: each for each in data.checkpoints if each.policy == policy.name}
    demonstrator = reference(policy, data.checkpoints)
    sources = (demonstrator if each.demonstration else own.get(each.checkpoint or "") for each in data.training)
    return [(source, episode) for source, episode in zip(sources, data.training, strict=True) if source]


@stage
def encode_signals(run: Run, data: Data) -> Signals:
    config = run.config
    training = {episode.digest: {"action": _recorded(run, data, episode)} for episode in data.training}
    scenes: dict[tuple[Checkpoint, str], Path] = {}
    pool = {episode.checkpoint for episode in data.training if episode.checkpoint}
    for policy in config.policies:
        pairs = _pairs(policy, data) if "policy2vec" in config.train.signals else []
        if config.signal == "policy2vec" and not pairs:
            raise WorldEvalError(
                f"No training episode can teach the latents of {policy.name}. Add episodes that its checkpoints "
                "produced, mark a dataset `demonstrations: true`, or use `signal: action`."
            )
        wanted = {each: list(data.scenes) for each in data.checkpoints if each.policy == policy.name}
        for checkpoint, episode in pairs:
            wanted[checkpoint].append(episode)
        paths = _replayed(run, data, policy, wanted)
        for checkpoint, episode in pairs:
            training[episode.digest][projection("policy2vec", policy.name)] = paths.pop((checkpoint, episode.digest))
            pool.add(checkpoint.label)
        scenes |= paths
    return Signals(training, scenes, pool)
