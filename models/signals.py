"""Normalising signals. Fitted once on the training clips, kept with the adapter, and never run in low precision."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from worldeval.store import Arrays


@dataclass(frozen=True)
class Normaliser:
    """Also reads the motion that a signal stands for, as standardised actions.

    A linear head turns latents into actions, but the head drifts along a training run. So there is a readout for each
    checkpoint that the adapter learned from, and latents are read by those whose latents they resemble.
    """

    mean: np.ndarray  # (width,)
    scale: np.ndarray  # (width,)
    readouts: np.ndarray  # (checkpoints, width + 1, action width)
    likeness: np.ndarray  # (4 x width + 1, checkpoints)

    def standard(self, signal: np.ndarray) -> np.ndarray:
        return (signal - self.mean) / self.scale

    def motion(self, signal: np.ndarray) -> np.ndarray:
        """(frames, width) to (frames, action width)."""
        standard = self.standard(signal)
        shares = (_with_one(_outline(standard)) @ self.likeness).clip(1e-6)
        return np.tensordot(shares[0] / shares.sum(), _with_one(standard) @ self.readouts, 1)


def _with_one(rows: np.ndarray) -> np.ndarray:
    return np.hstack([rows, np.ones((len(rows), 1))])


def _outline(signal: np.ndarray) -> np.ndarray:
    """One row: the mean of each quarter of the clip."""
    return signal[1:].reshape(4, -1, signal.shape[1]).mean(1).reshape(1, -1)


def _ridge(inputs: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    rows = _with_one(inputs)
    penalties = np.diag([penalty * len(rows)] * inputs.shape[1] + [0])
    return np.linalg.solve(rows.T @ rows + penalties, rows.T @ targets)


def _standardiser(clips: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    rows = np.vstack(list(clips))
    spread = rows.std(0, np.float64)
    # A dimension that never moves in training must not explode when a checkpoint moves it a little.
    return rows.mean(0, np.float64), spread.clip(max(0.02 * float(np.median(spread)), 1e-6))


def fit_actions(clips: Iterable[np.ndarray]) -> Normaliser:
    mean, scale = _standardiser(clips)
    return Normaliser(mean, scale, np.eye(len(mean) + 1, len(mean))[None], np.zeros((4 * len(mean) + 1, 1)))


def fit_latents(checkpoints: list[list[Arrays]], actions: Normaliser) -> Normaliser:
    """From the latents that each checkpoint gave in the training clips, and the actions that it gave with them."""
    mean, scale = _standardiser(clip["policy2vec"] for clips in checkpoints for clip in clips)
    readouts = []
    outlines: list[np.ndarray] = []
    for clips in checkpoints:
        latents = [(clip["policy2vec"] - mean) / scale for clip in clips]
        readouts.append(
            _ridge(np.vstack(latents), np.vstack([actions.standard(each["action"]) for each in clips]), 1e-4)
        )
        outlines += map(_outline, latents)
    sources = np.repeat(np.eye(len(checkpoints)), list(map(len, checkpoints)), axis=0)
    return Normaliser(mean, scale, np.stack(readouts), _ridge(np.vstack(outlines), sources, 1e-3))
