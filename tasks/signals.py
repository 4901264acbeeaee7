"""Encode, continued: the signals, from recorded actions and from what the checkpoints do in recorded episodes."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from worldeval import names, plugins
from worldeval.config import PolicyConfig
from worldeval.datasets.guard import UnreadableError
from worldeval.datasets.meaning import Meaning
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.policies.checkpoints import reference
from worldeval.policies.client import Client, connect
from worldeval.policies.precomputed import Precomputed
from worldeval.progress import counted, say
from worldeval.records import Checkpoint, Episode, Skipped
from worldeval.store import key, read_arrays, seed_from, write_arrays
from worldeval.tasks.ingest import Data, suspect
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

VERSION = 1


@dataclass(frozen=True)
class Signals:
    meaning: Meaning
    training: dict[str, dict[str, Path]]  # by an episode's digest, then by projection
    scenes: dict[Checkpoint, list[Path]] = field(default_factory=dict)  # of the checkpoints that can be ranked
    refused: list[Skipped] = field(default_factory=list)  # the others
    pool: set[Checkpoint] = field(default_factory=set)  # those whose rollouts or latents the adapter learns from


def projection(signal: str, policy: str) -> str:
    """Actions mean the same whoever gave them. Latents mean something only within their training run."""
    return signal if signal == "action" else f"{signal}/{policy}"


def _recorded(run: Run, data: Data, episode: Episode) -> Path:
    path = run.store.path("signals", key(VERSION, episode.digest, data.cutter.windows(episode).tolist()))
    if run.store.needs("encode", path):
        write_arrays(path, {"action": data.cutter.signal(episode, episode.recording.actions())})
    return path


def _actions(paths: list[Path]) -> np.ndarray:
    return np.vstack([window for path in paths for window in read_arrays(path)["action"]])


def _replayed(
    run: Run,
    data: Data,
    policy: PolicyConfig,
    client: Client | Precomputed,
    checkpoint: Checkpoint,
    episodes: list[Episode],
) -> list[Path]:
    code = [plugins.code(name, run.config.root) for name in (policy.loader, policy.options.get("load"))]
    asked, paths = key(VERSION, policy.identity(), code, checkpoint.digest, data.actions), []
    for each in episodes:
        seen = each.digest, each.instruction, each.policy_seed, data.cutter.windows(each).tolist()
        paths.append(run.store.path("signals", key(asked, seen)))
    if missing := {path: each for path, each in zip(paths, episodes, strict=True) if run.store.needs("encode", path)}:
        client.load(checkpoint)
        for (path, episode), steps in zip(missing.items(), client.replay(list(missing.values())), strict=True):
            action, latent = (data.cutter.signal(episode, each) for each in steps)
            source = np.full(len(action), seed_from(checkpoint.digest))
            write_arrays(path, {"action": action, "policy2vec": latent, "checkpoint": source})
    return paths


def _produced(checkpoint: Checkpoint, data: Data) -> list[Episode]:
    label = names.label(checkpoint.label)
    return [each for each in data.training if each.checkpoint and names.label(each.checkpoint) == label]


def _demonstrations(data: Data) -> list[Episode]:
    """Those that a policy can be shown if it can be shown the scenes. The others teach the action signal alone."""
    rates, cameras = {each.fps for each in data.scenes}, set.intersection(*(set(each.cameras) for each in data.scenes))
    return [each for each in data.training if each.demonstration and each.fps in rates and cameras <= set(each.cameras)]


def _add_policy(run: Run, data: Data, policy: PolicyConfig, recorded: np.ndarray, signals: Signals) -> None:
    """A checkpoint that fails is refused, and the others go on."""
    own = [each for each in data.checkpoints if each.policy == policy.name]
    demonstrator, name = reference(policy, own), projection("policy2vec", policy.name)
    learns_latents = "policy2vec" in run.config.train.signals and "policy2vec" in policy.signals
    with connect(policy, run.config) as client:
        for checkpoint in counted(own, len(own), f"Running {policy.name}'s checkpoints"):
            # An episode teaches latents only with the checkpoint that produced it; a demonstration, with the reference.
            produced = _produced(checkpoint, data)
            demonstrations = _demonstrations(data) if checkpoint == demonstrator else []
            taught = [*produced, *demonstrations] if learns_latents else []
            try:
                paths = _replayed(run, data, policy, client, checkpoint, [*data.scenes, *taught])
                scenes, lessons = paths[: len(data.scenes)], paths[len(data.scenes) :]
                if objection := signals.meaning.objection(_actions(scenes), recorded):
                    raise CheckpointError(objection)
            except UnreadableError as error:
                raise suspect(run, error) from error
            except CheckpointError as error:
                signals.refused.append(Skipped(checkpoint.label, str(error)))
                say(f"Refused {checkpoint.label}: {error}")
                continue
            signals.scenes[checkpoint] = scenes
            for episode, path in zip(taught, lessons, strict=True):
                signals.training[episode.digest][name] = path
            if produced or taught:
                signals.pool.add(checkpoint)
    ranked = any(each in signals.scenes for each in own)
    if run.config.signal == "policy2vec" and ranked and not any(name in each for each in signals.training.values()):
        raise WorldEvalError(
            f"No training episode can teach the latents of {policy.name}. Add episodes that its checkpoints produced, "
            "mark a dataset `demonstrations: true` with a sound `reference`, or use `signal: action`."
        )


@stage
def encode_signals(run: Run, data: Data) -> Signals:
    training = {episode.digest: {"action": _recorded(run, data, episode)} for episode in data.training}
    learned = _actions([each["action"] for each in training.values()])
    signals = Signals(Meaning.of(data.actions, data.training, learned), training)
    recorded = _actions([_recorded(run, data, scene) for scene in data.scenes])
    for policy in run.config.policies:
        _add_policy(run, data, policy, recorded, signals)
    if not signals.scenes:
        raise WorldEvalError(f"Every checkpoint was refused. {signals.refused[0].name}: {signals.refused[0].reason}")
    return signals
