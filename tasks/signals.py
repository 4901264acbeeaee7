"""Encode, continued: the signals, from recorded actions and from what the checkpoints do in recorded episodes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from worldeval import names
from worldeval.config import PolicyConfig
from worldeval.datasets.clips import signal
from worldeval.datasets.guard import UnreadableError
from worldeval.datasets.meaning import Meaning
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.policies import loop
from worldeval.policies.checkpoints import reference
from worldeval.policies.client import Client, connect
from worldeval.policies.precomputed import Precomputed
from worldeval.progress import counted, say
from worldeval.records import Checkpoint, Episode, Skipped
from worldeval.store import key, read_arrays, seed_from, write_arrays, write_json
from worldeval.tasks.ingest import Data, suspect
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

VERSION = 2
VETTED = 20  # recordings on which a checkpoint's actions are checked, in closed loop

Cut = Callable[[Episode], np.ndarray]  # gives the frame indices of its clips


@dataclass(frozen=True)
class Signals:
    meaning: Meaning
    training: dict[str, dict[str, Path]]  # by an episode's digest, then by projection
    # Of the checkpoints that can be ranked. In closed loop the lists are empty: signals arise as videos are drawn.
    scenes: dict[Checkpoint, list[Path]] = field(default_factory=dict)
    refused: list[Skipped] = field(default_factory=list)  # the others
    pool: set[Checkpoint] = field(default_factory=set)  # those whose rollouts or latents the adapter learns from

    @contextmanager
    def refusing(self, run: Run, checkpoint: Checkpoint) -> Iterator[None]:
        """A checkpoint that fails is refused, and the others go on."""
        try:
            yield
        except UnreadableError as error:
            raise suspect(run, error) from error
        except CheckpointError as error:
            self.scenes.pop(checkpoint, None)
            self.refused.append(Skipped(checkpoint.label, str(error)))
            say(f"Refused {checkpoint.label}: {error}")

    def require_some(self) -> None:
        if not self.scenes:
            raise WorldEvalError(f"Every checkpoint was refused. {self.refused[0].name}: {self.refused[0].reason}")


def projection(kind: str, policy: str) -> str:
    """Actions mean the same whoever gave them. Latents mean something only within their training run."""
    return kind if kind == "action" else f"{kind}/{policy}"


def _recorded(run: Run, episode: Episode, cut: Cut) -> Path:
    path = run.store.path("signals", key(VERSION, episode.digest, cut(episode).tolist()))
    if run.store.needs("encode", path):
        write_arrays(path, {"action": signal(episode.recording.actions(), cut(episode), episode.frames - 1)})
    return path


def _actions(paths: Iterable[Path]) -> np.ndarray:
    return np.vstack([window for path in paths for window in read_arrays(path)["action"]])


def _replayed(
    run: Run, data: Data, client: Client | Precomputed, checkpoint: Checkpoint, episodes: list[Episode], cut: Cut
) -> list[Path]:
    asked, paths = key(VERSION, client.identity(checkpoint), data.actions), []
    for each in episodes:
        seen = each.digest, each.instruction, each.policy_seed, cut(each).tolist()
        paths.append(run.store.path("signals", key(asked, seen)))
    if missing := {path: each for path, each in zip(paths, episodes, strict=True) if run.store.needs("encode", path)}:
        client.load(checkpoint)
        for (path, episode), steps in zip(missing.items(), client.replay(list(missing.values())), strict=True):
            action, latent = (signal(each, cut(episode), episode.frames - 1) for each in steps)
            source = np.full(len(action), seed_from(checkpoint.digest))
            write_arrays(path, {"action": action, "policy2vec": latent, "checkpoint": source})
    return paths


def vet(run: Run, data: Data, client: Client | Precomputed, checkpoint: Checkpoint, meaning: Meaning) -> list[Path]:
    """Raise CheckpointError if it cannot be ranked. Returns its signals for the scenes, in replay."""
    closed, cut = data.mode == "closed_loop", data.cutter.segments
    shown = data.recordings[:: -(-len(data.recordings) // VETTED)] if closed else data.scenes
    paths = _replayed(run, data, client, checkpoint, shown, cut)
    if objection := meaning.objection(_actions(paths), _actions(_recorded(run, each, cut) for each in shown)):
        raise CheckpointError(objection)
    if not (closed and isinstance(client, Client)):
        return paths
    for fps, body in data.bodies.items():
        needs = key(VERSION, client.identity(checkpoint), data.cutter.cameras, fps, (body.unknown > 0).tolist())
        if not (supplied := run.store.path("supplied", needs, ".json")).exists():
            client.load(checkpoint)
            loop.require_inputs(client, next(each for each in data.scenes if each.fps == fps), data.cutter, body)
            write_json(supplied, True)
    return []


def _produced(checkpoint: Checkpoint, data: Data) -> list[Episode]:
    label = names.label(checkpoint.label)
    return [each for each in data.training if each.checkpoint and names.label(each.checkpoint) == label]


def _add_policy(run: Run, data: Data, policy: PolicyConfig, signals: Signals) -> None:
    own = [each for each in data.checkpoints if each.policy == policy.name]
    demonstrator, name = reference(policy, own), projection("policy2vec", policy.name)
    learns_latents = "policy2vec" in run.config.train.signals and "policy2vec" in policy.signals
    with connect(policy, run.config) as client:
        for checkpoint in counted(own, len(own), f"Running {policy.name}'s checkpoints"):
            # An episode teaches latents only with the checkpoint that produced it; a demonstration, with the reference.
            produced = _produced(checkpoint, data)
            demonstrations = [each for each in data.showable if each.demonstration] * (checkpoint == demonstrator)
            taught = [*produced, *demonstrations] if learns_latents else []
            with signals.refusing(run, checkpoint):
                # In closed loop, once one has passed, the others wait until they are loaded to make their videos.
                waits = data.mode == "closed_loop" and not taught and any(each in signals.scenes for each in own)
                signals.scenes[checkpoint] = [] if waits else vet(run, data, client, checkpoint, signals.meaning)
                lessons = _replayed(run, data, client, checkpoint, taught, data.cutter.windows)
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
    training = {each.digest: {"action": _recorded(run, each, data.cutter.windows)} for each in data.training}
    learned = _actions(each["action"] for each in training.values())
    signals = Signals(Meaning.of(data.actions, data.training, learned), training)
    for policy in run.config.policies:
        _add_policy(run, data, policy, signals)
    signals.require_some()
    return signals
