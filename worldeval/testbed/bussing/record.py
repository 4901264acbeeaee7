"""Playing and recording episodes of the long task."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from worldeval.testbed import aloha
from worldeval.testbed.bussing import script
from worldeval.testbed.bussing.table import CAMERAS, CHUNKS, INSTRUCTION, TASK, Table, reset
from worldeval.testbed.simulator import FPS

EPISODES = {"scenes": 120, "demonstrations": 60, "attempts": 1000}
PRETRAINING_EPISODES = 1500
CARELESSNESS = ((0.05, 0.0), (0.07, 0.03), (0.08, 0.05), (0.12, 0.15))  # of the attempts: errors of aim, and blunders

# A policy's `act`: from images by camera, states, instructions and seeds, to actions and latents.
Act = Callable[[dict[str, np.ndarray], np.ndarray, list[str], list[int]], tuple[np.ndarray, np.ndarray]]


@dataclass
class Play:
    """An episode so far."""

    name: str
    rng: np.random.Generator
    policy_seed: int
    tables: list[Table]
    actions: list[np.ndarray] = field(default_factory=list)

    def advance(self, chunk: np.ndarray) -> None:
        for action in chunk.astype(np.float32):
            self.actions.append(action)
            self.tables.append(self.tables[-1].step(action))

    def write(self, folder: Path, checkpoint: str | None = None) -> None:
        credit = self.tables[-1].credit
        labels = {"task": TASK, "success": credit == 1, "credit": credit, "fps": FPS, "policy_seed": self.policy_seed}
        views, arms = [each.views() for each in self.tables], [each.arms for each in self.tables]
        path = folder / f"{self.name}.hdf5"
        aloha.write(path, INSTRUCTION, views, arms, np.stack(self.actions), **labels, checkpoint=checkpoint)


def starts(purpose: str, count: int, seed: int) -> list[Play]:
    """Each purpose has its own random stream, so no two purposes share a start."""
    streams = (np.random.default_rng([seed, zlib.crc32(purpose.encode()), index]) for index in range(count))
    return [Play(f"episode_{index}", rng, int(rng.integers(2**31)), [reset(rng)]) for index, rng in enumerate(streams)]


def by_policy(act: Act, plays: list[Play], chunks: int = CHUNKS) -> list[Play]:
    """The robot's own closed loop, with the policy noise that an evaluation gives."""
    for _ in range(chunks):
        views = [play.tables[-1].views() for play in plays]
        images = {camera: np.stack([each[camera] for each in views]) for camera in CAMERAS}
        states = np.stack([play.tables[-1].arms.ravel() for play in plays])
        seeds = [play.policy_seed + len(play.actions) for play in plays]
        for play, chunk in zip(plays, act(images, states, [INSTRUCTION] * len(plays), seeds)[0], strict=True):
            play.advance(chunk)
    return plays


def by_script(play: Play, error: float = 0, blunders: float = 0) -> Play:
    for _ in range(CHUNKS):
        play.advance(script.attempt(play.tables[-1], play.rng, error, blunders))
    return play


def record_scripted(folder: Path, purpose: str, count: int, seed: int) -> None:
    for index, play in enumerate(starts(purpose, count, seed)):
        careful = purpose in ("scenes", "demonstrations")
        by_script(play, *(() if careful else CARELESSNESS[index % len(CARELESSNESS)])).write(folder)
