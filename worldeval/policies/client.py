"""Asking a policy, through its worker, what it would do."""

import itertools
import json
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from pydantic import PositiveInt

from worldeval import names, plugins
from worldeval.config import ActionsConfig, PolicyConfig, Project, Section
from worldeval.errors import CheckpointError, UnsafeError, WorldEvalError
from worldeval.policies.checkpoints import require_unchanged
from worldeval.policies.precomputed import Precomputed
from worldeval.policies.process import Process
from worldeval.records import Checkpoint, Episode
from worldeval.store import key

FLIPS = {"upright": (), "upside_down": (-3,), "mirrored": (-2,), "turned": (-3, -2)}


class Facts(Section):
    """What a checkpoint needs, in the project's names."""

    cameras: tuple[str, ...]
    horizon: PositiveInt  # steps
    history: PositiveInt
    fps: float | None
    actions: ActionsConfig


class Client:
    facts: Facts  # of the loaded checkpoint

    def __init__(self, config: PolicyConfig, project: Project, process: Process) -> None:
        self._config, self._process = config, process
        self._code = [plugins.code(name, project.root) for name in (config.loader, config.options.get("load"))]
        self._loaded: Checkpoint | None = None

    def identity(self, checkpoint: Checkpoint) -> str:
        """Of whatever determines its answers."""
        return key(self._config.identity(), self._code, checkpoint.digest)

    def load(self, checkpoint: Checkpoint) -> None:
        if checkpoint == self._loaded and self._process.is_running:
            return
        self._loaded, config = None, self._config
        said = json.loads(str(self._process.ask(checkpoint=str(checkpoint.path))["facts"]))
        require_unchanged(checkpoint)
        try:
            self.facts = Facts(
                cameras=tuple(config.cameras.get(camera, camera) for camera in map(names.camera, said["cameras"])),
                horizon=said["horizon"],
                history=said["history"] or 1,
                fps=config.fps or said["fps"],
                actions=ActionsConfig(names=said["action_names"] or ()).under(config.actions),
            )
        except (TypeError, ValueError) as error:
            raise CheckpointError(f"it needs `cameras` and a `horizon` of 1 or more, and has {said}") from error
        self._loaded = checkpoint

    def _act(
        self, images: list[np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Actions and latents, each (B, horizon, width). `images` holds upright frames for each of `cameras`."""
        views = {f"images{index}": np.flip(view, FLIPS[self._config.orientation]) for index, view in enumerate(images)}
        answer = self._process.ask(states=states, instructions=instructions, seeds=seeds, **views)
        for name, values in answer.items():
            if values.ndim != 3 or len(values) != len(states) or values.shape[1] < self.facts.horizon:
                raise CheckpointError(
                    f"its {name} have the shape {values.shape}, not ({len(states)}, {self.facts.horizon}, width)"
                )
            if not np.isfinite(values).all():
                raise UnsafeError("not_finite", f"its {name} are not finite")
        return answer["actions"][:, : self.facts.horizon], answer["latents"][:, : self.facts.horizon]

    def replay(self, episodes: list[Episode]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each episode, an action and a latent for every step. The policy is asked as often as on the robot."""
        chunks = self.answers(row for episode in episodes for row in self._observations(episode))
        for episode in episodes:
            own = itertools.islice(chunks, len(self._steps(episode)))
            actions, latents = map(np.concatenate, zip(*own, strict=True))
            if actions.shape[1] != episode.action_dim:
                raise CheckpointError(f"its actions have width {actions.shape[1]}, and the data's {episode.action_dim}")
            yield actions, latents

    def _steps(self, episode: Episode) -> np.ndarray:
        return np.arange(0, episode.frames - 1, self.facts.horizon)

    def check(self, episode: Episode) -> None:
        try:
            episode.require(self.facts.cameras, "it")
        except WorldEvalError as error:
            raise CheckpointError(f"{error} The policy's `cameras` maps its names to the data's") from error
        if clash := episode.actions.clash(self.facts.actions):
            raise CheckpointError(f"its actions differ from the data's: they have {clash}")
        if self.facts.fps and abs(self.facts.fps / episode.fps - 1) > 0.02:
            raise CheckpointError(
                f"it acts {self.facts.fps:g} times a second, and {episode.name} has {episode.fps:g} frames"
            )

    def _observations(self, episode: Episode) -> Iterator[tuple[Any, ...]]:
        self.check(episode)
        steps, states = self._steps(episode), episode.recording.states()
        for first in range(0, len(steps), self._config.batch_size):  # a long episode's frames would not fit in memory
            some = steps[first : first + self._config.batch_size]
            seen = (some[:, None] + np.arange(1 - self.facts.history, 1)).clip(0) if self.facts.history > 1 else some
            distinct, places = np.unique(seen, return_inverse=True)
            views = [episode.recording.images(camera, distinct.tolist())[places] for camera in self.facts.cameras]
            for row, step in enumerate(some.tolist()):
                seed = (episode.policy_seed or 0) + step
                yield states[seen[row]], episode.instruction, seed, *(view[row] for view in views)

    def answers(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Actions and latents for each observation: its state, instruction, seed and a view from each camera."""
        for _, alike in itertools.groupby(rows, lambda row: [np.shape(part) for part in row]):
            while batch := list(itertools.islice(alike, self._config.batch_size)):
                states, instructions, seeds, *views = map(list, zip(*batch, strict=True))
                answer = self._act([np.stack(view) for view in views], np.stack(states), instructions, seeds)
                yield from zip(*answer, strict=True)


@contextmanager
def connect(config: PolicyConfig, project: Project) -> Iterator[Client | Precomputed]:
    if not config.can_be_asked:
        yield Precomputed()
        return
    with closing(Process(config, project.root, project.state / "logs" / f"{config.name}.log")) as process:
        yield Client(config, project, process)
