"""What a fine-tune is asked to do, and the order in which it meets its clips."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from worldeval.config import TrainConfig
from worldeval.store import read_arrays


def source(projection: str | None) -> str:
    """Which array of a signal's file it is given. Codes are made from the actions."""
    return "policy2vec" if projection and projection.startswith("policy2vec") else "action"


class TrainingClip(BaseModel):
    encodings: list[Path]  # the clip's and its instruction's
    signals: dict[str, Path]  # by projection; `action` is always there, since the others are normalised against it
    window: int  # which row of the signal files is this clip's

    def arrays(self, projection: str, *names: str) -> dict[str, np.ndarray]:
        stored = read_arrays(self.signals[projection])
        return {name: stored[name][self.window] for name in names}

    def signal(self, projection: str) -> np.ndarray:
        return self.arrays(projection, source(projection))[source(projection)]


@dataclass(frozen=True)
class Draw:
    clip: TrainingClip
    projection: str | None
    level: float  # of noise, before the shift
    noise_seed: int


@lru_cache(maxsize=2)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Job(BaseModel):
    weights: Path
    precision: str
    compile: bool | None = None  # null: on a GPU
    settings: TrainConfig
    seed: int
    clips: list[TrainingClip]
    projections: list[str]
    actions: dict[str, Any] = {}
    guide: Path
    resume: Path
    output: Path

    @property
    def steps(self) -> int:
        return self.settings.steps or math.ceil(self.settings.epochs * len(self.clips) / self.settings.batch_size)

    def draws(self, step: int) -> Iterator[Draw]:
        """The whole batch of a step. It depends on nothing else, so resuming or adding ranks changes no result."""
        size = self.settings.batch_size
        rng = np.random.default_rng([self.seed, 1, step])
        for position in range(step * size, (step + 1) * size):
            epoch, index = divmod(position, len(self.clips))
            clip = self.clips[_order(self.seed, epoch, len(self.clips))[index]]
            choices = [name for name in self.projections if name in clip.signals]
            dropped, pick, level = rng.random(3)
            told = choices and dropped >= self.settings.signal_dropout
            yield Draw(clip, choices[int(pick * len(choices))] if told else None, level, int(rng.integers(2**31)))
