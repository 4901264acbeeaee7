"""Drawing a batch of rollouts, a clip at a time."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from worldeval.models.inputs import read_batch
from worldeval.models.sampler import Sampler
from worldeval.store import seed_from

Sink = Callable[[np.ndarray], None]  # takes (B, frames, H, W, 3)


class Film:
    """Each clip starts from the last frame of the one before. Frames go to the sink and are not kept."""

    def __init__(
        self, sample: Sampler, starts: list[list[Path]], seeds: list[int], projection: str | None, sink: Sink
    ) -> None:
        self._sample, self._seeds, self._projection, self._sink = sample, seeds, projection, sink
        self._scene = read_batch(starts)
        self._length = 4 * (self._scene["start"].shape[2] - 1)
        self._last: np.ndarray | None = None  # frame
        self._before: np.ndarray | None = None  # the signal that led to it

    def extend(self, signal: np.ndarray) -> np.ndarray:
        """From (B, frames, width), to that many more frames."""
        parts = range(0, signal.shape[1], self._length)
        return np.concatenate([self._clip(signal[:, first : first + self._length]) for first in parts], axis=1)

    def _clip(self, signal: np.ndarray) -> np.ndarray:
        begun, kept = self._last is not None, signal.shape[1]
        if self._last is not None:
            self._scene |= self._sample.start_from(self._last, self._length + 1)
            self._seeds = list(map(seed_from, self._seeds))
        led = np.concatenate([signal[:, :1] if self._before is None else self._before, signal], axis=1)
        padded = np.pad(led, ((0, 0), (0, self._length - kept), (0, 0)), "edge")
        told = [(self._projection, row) if self._projection else None for row in padded]
        clips = self._sample(self._scene, told, self._seeds)[:, : kept + 1]
        self._sink(clips[:, begun:])
        self._last, self._before = clips[:, -1].copy(), signal[:, -1:]
        return clips[:, 1:]
