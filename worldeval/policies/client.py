"""Asking a policy, through its worker, what it would do in recorded episodes."""

import itertools
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from worldeval.config import PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.policies import worker
from worldeval.records import Checkpoint, Episode

LOADERS = {"lerobot": "lerobot_act:Policy"}


class Client:
    def __init__(self, config: PolicyConfig, process: subprocess.Popen[bytes], log: Path) -> None:
        self._config, self._process, self._log = config, process, log

    def _ask(self, **request: Any) -> dict[str, np.ndarray]:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            worker.send(self._process.stdin, **request)
        answer = worker.receive(self._process.stdout) or {"error": np.array("its worker stopped")}
        if "error" in answer:
            raise WorldEvalError(
                f"The checkpoint {self._label} failed: {answer['error']}\n"
                f"Check its files, and that `python` names an interpreter with the policy's packages. See {self._log}."
            )
        return answer

    def load(self, checkpoint: Checkpoint) -> None:
        self._label = checkpoint.label
        answer = self._ask(checkpoint=str(checkpoint.path))
        self.cameras: list[str] = answer["cameras"].tolist()
        self.horizon = int(answer["horizon"])

    def act(
        self, images: list[np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Actions and latents, each (B, horizon, width). `images` holds (B, H, W, 3) for each of `cameras`."""
        views = {f"images{index}": view for index, view in enumerate(images)}
        answer = self._ask(states=states, instructions=instructions, seeds=seeds, **views)
        for name, values in answer.items():
            if values.ndim != 3 or len(values) != len(states) or values.shape[1] < self.horizon:
                expected = f"({len(states)}, {self.horizon} or more, width)"
                raise WorldEvalError(f"{self._label} gave {name} of shape {values.shape}. Its loader owes {expected}.")
            if not np.isfinite(values).all():
                raise WorldEvalError(f"{self._label} gave {name} that are not finite. Move that checkpoint away.")
        return answer["actions"][:, : self.horizon], answer["latents"][:, : self.horizon]

    def replay(self, episodes: list[Episode]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each episode, an action and a latent for every step. The policy is asked as often as on the robot."""
        chunks = self._chunks(row for episode in episodes for row in self._observations(episode))
        for episode in episodes:
            own = itertools.islice(chunks, len(self._steps(episode)))
            actions, latents = map(np.concatenate, zip(*own, strict=True))
            if actions.shape[1] != episode.action_dim:
                raise WorldEvalError(
                    f"{self._label} gives actions of width {actions.shape[1]}, and {episode.name} has "
                    f"{episode.action_dim}. Evaluate it on data from the robot that it was trained for."
                )
            yield actions, latents

    def _steps(self, episode: Episode) -> list[int]:
        return list(range(0, episode.frames - 1, self.horizon))

    def _observations(self, episode: Episode) -> Iterator[tuple[Any, ...]]:
        episode.require(self.cameras, self._label)
        steps, states = self._steps(episode), episode.recording.states()
        views = [episode.recording.images(camera, steps) for camera in self.cameras]
        for row, step in enumerate(steps):
            yield states[step], episode.instruction, (episode.policy_seed or 0) + step, *(view[row] for view in views)

    def _chunks(self, rows: Iterator[tuple[Any, ...]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for _, alike in itertools.groupby(rows, lambda row: [np.shape(part) for part in row]):
            while batch := list(itertools.islice(alike, self._config.batch_size)):
                states, instructions, seeds, *views = map(list, zip(*batch, strict=True))
                answer = self.act([np.stack(view) for view in views], np.stack(states), instructions, seeds)
                yield from zip(*answer, strict=True)


@contextmanager
def connect(config: PolicyConfig, log: Path) -> Iterator[Client]:
    command = [str(config.python or sys.executable), worker.__file__, LOADERS.get(config.loader, config.loader)]
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as errors:
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
        except OSError as error:
            raise WorldEvalError(f"Cannot start {config.name}'s interpreter ({error}). Fix its `python`.") from error
    with suppress(BrokenPipeError), process:
        try:
            yield Client(config, process, log)
        finally:
            process.kill()
