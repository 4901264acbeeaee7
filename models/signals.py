"""Normalising signals. Fitted once on the training clips, kept with the adapter, and never run in low precision."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from worldeval.models.codes import CODEBOOKS, coded
from worldeval.store import Arrays, read_arrays, write_arrays

WILD = 100  # standard deviations; beyond it, one broken checkpoint would overflow the model and stop the run
USUAL = 0.8  # the share of the training latents' variance that lies along their usual directions
LEAST_USUAL = 0.65  # in a checkpoint's latents
MOST_MISREAD = 0.2  # in standard deviations of the actions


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
    codebook: Arrays = field(default_factory=dict)  # for a signal that is a code of the actions
    familiar: Arrays = field(default_factory=dict)  # of the training latents: their `directions`, and how `misread`

    @property
    def width(self) -> int:
        return self.readouts.shape[1] - 1

    def standard(self, signal: np.ndarray) -> np.ndarray:
        standard = ((signal - self.mean) / self.scale).clip(-WILD, WILD)
        return coded(standard, self.codebook) if self.codebook else standard

    def motion(self, signal: np.ndarray) -> np.ndarray:
        """(frames, width) to (frames, action width)."""
        standard = self.standard(signal)
        shares = (_with_one(_outline(standard)) @ self.likeness).clip(1e-6)
        return np.tensordot(shares[0] / shares.sum(), _with_one(standard) @ self.readouts, 1)

    def misread(self, clips: Iterable[Arrays]) -> float:
        """How far the motion that is read from latents is from the actions that came with them."""
        mean, scale = self.familiar["actions"]
        errors = [self.motion(each["policy2vec"]) - (each["action"] - mean) / scale for each in clips]
        return float(np.sqrt(np.square(errors).mean()))

    def objection(self, clips: list[Arrays], with_actions: bool) -> str | None:
        """What shows that a checkpoint's latents are not of the kind that it was fitted to."""
        rows = np.vstack([each["policy2vec"] for each in clips])
        if rows.shape[1] != self.width:
            return f"they have width {rows.shape[1]}, not {self.width}"
        standard = self.standard(rows)
        if (usual := np.square(standard @ self.familiar["directions"]).sum() / np.square(standard).sum()) < LEAST_USUAL:
            return f"{usual:.0%} of their variance lies where {USUAL:.0%} of the training latents' does"
        if with_actions and (error := self.misread(clips)) > max(MOST_MISREAD, 1.5 * self.familiar["misread"].item()):
            return f"the motion that is read from them is {error:.2f} standard deviations from its actions"
        return None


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
    return rows.mean(0, np.float64), spread.clip(0.02 * np.median(spread[spread > 1e-6].tolist() or 1))


def fit_actions(clips: Iterable[np.ndarray]) -> Normaliser:
    mean, scale = _standardiser(clips)
    return Normaliser(mean, scale, np.eye(len(mean) + 1, len(mean))[None], np.zeros((4 * len(mean) + 1, 1)))


def fit_codes(kind: str, clips: list[np.ndarray], actions: Normaliser) -> Normaliser:
    rows = actions.standard(np.vstack(clips))
    codebook = CODEBOOKS[kind](rows)
    readout = _ridge(codes := coded(rows, codebook), rows, 1e-6)
    return replace(actions, readouts=readout[None], likeness=np.zeros((4 * codes.shape[1] + 1, 1)), codebook=codebook)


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
    fitted = Normaliser(mean, scale, np.stack(readouts), _ridge(np.vstack(outlines), sources, 1e-3))
    everything = [clip for clips in checkpoints for clip in clips]
    rows = fitted.standard(np.vstack([clip["policy2vec"] for clip in everything]))
    variances, directions = np.linalg.eigh(rows.T @ rows)
    fitted.familiar["directions"] = directions[:, variances.cumsum() > (1 - USUAL) * variances.sum()]
    fitted.familiar["actions"] = np.stack([actions.mean, actions.scale])
    fitted.familiar["misread"] = np.array([fitted.misread(everything)])
    return fitted


def save(normalisers: dict[str, Normaliser], folder: Path) -> None:
    arrays: Arrays = {}
    for name, normaliser in normalisers.items():
        for part, value in vars(normaliser).items():
            inner = value if isinstance(value, dict) else {"": value}
            arrays |= {f"{name}:{part}:{label}": array for label, array in inner.items()}
    write_arrays(folder / "normalisers.safetensors", arrays)


def load(folder: Path) -> dict[str, Normaliser]:
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, array in read_arrays(folder / "normalisers.safetensors").items():
        name, part, label = path.split(":")
        parts[name][part] = parts[name].get(part, {}) | {label: array} if label else array
    return {name: Normaliser(**each) for name, each in parts.items()}
