"""Asking a policy, through its worker, what it would do in recorded episodes."""

import itertools
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from worldeval import names
from worldeval.config import ActionsConfig, PolicyConfig, Project
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.policies.precomputed import Precomputed
from worldeval.policies.process import Process
from worldeval.records import Checkpoint, Episode

FLIPS = {"upright": (), "upside_down": (-3,), "mirrored": (-2,), "turned": (-3, -2)}


class Client:
    def __init__(self, config: PolicyConfig, process: Process) -> None:
        self._config, self._process = config, process

    def load(self, checkpoint: Checkpoint) -> None:
        facts = json.loads(str(self._process.ask(checkpoint=str(checkpoint.path))["facts"]))
        self.cameras = [self._config.cameras.get(camera, camera) for camera in map(names.camera, facts["cameras"])]
        self.horizon: int = facts["horizon"]
        self.history: int = facts["history"] or 1
        self._fps: float | None = self._config.fps or facts["fps"]
        self._actions = ActionsConfig(names=facts["action_names"] or ()).under(self._config.actions)

    def act(
        self, images: list[np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Actions and latents, each (B, horizon, width). `images` holds upright frames for each of `cameras`."""
        views = {f"images{index}": np.flip(view, FLIPS[self._config.orientation]) for index, view in enumerate(images)}
        answer = self._process.ask(states=states, instructions=instructions, seeds=seeds, **views)
        for name, values in answer.items():
            if values.ndim != 3 or len(values) != len(states) or values.shape[1] < self.horizon:
                raise CheckpointError(
                    f"its {name} have the shape {values.shape}, not ({len(states)}, {self.horizon}, width)"
                )
            if not np.isfinite(values).all():
                raise CheckpointError(f"its {name} are not finite")
        return answer["actions"][:, : self.horizon], answer["latents"][:, : self.horizon]

    def replay(self, episodes: list[Episode]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each episode, an action and a latent for every step. The policy is asked as often as on the robot."""
        chunks = self._chunks(row for episode in episodes for row in self._observations(episode))
        for episode in episodes:
            own = itertools.islice(chunks, len(self._steps(episode)))
            actions, latents = map(np.concatenate, zip(*own, strict=True))
            if actions.shape[1] != episode.action_dim:
                raise CheckpointError(f"its actions have width {actions.shape[1]}, and the data's {episode.action_dim}")
            yield actions, latents

    def _steps(self, episode: Episode) -> np.ndarray:
        return np.arange(0, episode.frames - 1, self.horizon)

    def _check(self, episode: Episode) -> None:
        try:
            episode.require(self.cameras, "it")
        except WorldEvalError as error:
            raise CheckpointError(f"{error} The policy's `cameras` maps its names to the data's") from error
        if clash := episode.actions.clash(self._actions):
            raise CheckpointError(f"its actions differ from the data's: they have {clash}")
        if self._fps and abs(self._fps / episode.fps - 1) > 0.02:
            raise CheckpointError(
                f"it acts {self._fps:g} times a second, and {episode.name} has {episode.fps:g} frames"
            )

    def _observations(self, episode: Episode) -> Iterator[tuple[Any, ...]]:
        self._check(episode)
        steps, states = self._steps(episode), episode.recording.states()
        for first in range(0, len(steps), self._config.batch_size):  # a long episode's frames would not fit in memory
            some = steps[first : first + self._config.batch_size]
            seen = (some[:, None] + np.arange(1 - self.history, 1)).clip(0) if self.history > 1 else some
            distinct, places = np.unique(seen, return_inverse=True)
            views = [episode.recording.images(camera, distinct.tolist())[places] for camera in self.cameras]
            for row, step in enumerate(some.tolist()):
                seed = (episode.policy_seed or 0) + step
                yield states[seen[row]], episode.instruction, seed, *(view[row] for view in views)

    def _chunks(self, rows: Iterator[tuple[Any, ...]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for _, alike in itertools.groupby(rows, lambda row: [np.shape(part) for part in row]):
            while batch := list(itertools.islice(alike, self._config.batch_size)):
                states, instructions, seeds, *views = map(list, zip(*batch, strict=True))
                answer = self.act([np.stack(view) for view in views], np.stack(states), instructions, seeds)
                yield from zip(*answer, strict=True)


@contextmanager
def connect(config: PolicyConfig, project: Project) -> Iterator[Client | Precomputed]:
    if config.loader == "latents":
        yield Precomputed()
        return
    with closing(Process(config, project.root, project.state / "logs" / f"{config.name}.log")) as process:
        yield Client(config, process)
