"""Normalising signals. Fitted once on the training clips, kept with the adapter, and always run in float32."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from worldeval.store import Arrays


@dataclass(frozen=True)
class Normaliser:
    mean: np.ndarray  # (width,)
    scale: np.ndarray  # (width,)
    readout: np.ndarray  # (width + 1, action width): from the standardised signal and a constant, to the action

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """(..., width) to (..., action width + width): the action that the signal stands for, then the signal."""
        standard = (signal - self.mean) / self.scale
        return np.concatenate([standard @ self.readout[:-1] + self.readout[-1], standard], axis=-1, dtype=np.float32)


def _moments(pairs: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of rows that come in blocks, since all of them would not fit in memory."""
    count, total, products = 0, np.zeros(1), np.zeros((1, 1))
    for rows in pairs:
        rows = rows.astype(np.float64)
        count, total, products = count + len(rows), total + rows.sum(0), products + rows.T @ rows
    mean = total / count
    return mean, products / count - np.outer(mean, mean)


def _scale(covariance: np.ndarray) -> np.ndarray:
    # A dimension that never moves in training must not explode when a checkpoint moves it a little.
    spread = np.sqrt(covariance.diagonal().clip(0))
    return spread.clip(max(0.02 * float(np.median(spread)), 1e-6))


def fit_actions(clips: Iterable[np.ndarray]) -> Normaliser:
    mean, covariance = _moments(clips)
    return Normaliser(mean, _scale(covariance), np.eye(len(mean) + 1, len(mean)))


def fit_latents(clips: Iterable[Arrays], actions: Normaliser) -> Normaliser:
    """Ridge regression from a policy's latents to the actions that it gave with them.

    Latents are what a linear head turns into actions, so this places them where the action signal already is.
    Every clip then teaches the model about both signals, and the projection has only the remainder to learn.
    """
    split = len(actions.mean)
    mean, covariance = _moments(np.hstack([actions(clip["action"])[:, :split], clip["policy2vec"]]) for clip in clips)
    scale = _scale(covariance[split:, split:])
    weights = np.linalg.solve(
        covariance[split:, split:] / np.outer(scale, scale) + 1e-3 * np.eye(len(scale)),
        covariance[split:, :split] / scale[:, None],
    )
    return Normaliser(mean[split:], scale, np.vstack([weights, mean[:split]]))
