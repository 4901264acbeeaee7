"""Noticing that a video has decayed: that it has blurred, broken up or drifted in colour as no recording does.

Each frame is compared with its own video's first, so a room that the recordings never showed is no sign of decay.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

SIGNS = ("blurred", "broke up", "drifted in colour")
SLACK = 1.5
CELLS = 16  # along each side of a picture
STILL = 0.2  # of the change in a typical recording
LEAST = np.array([0.3, 0.3, 12.0])  # so that recordings in which little moves do not set a hair trigger


def changes(frames: Iterable[np.ndarray], cameras: int) -> np.ndarray:
    """(cameras, 4): the most that detail fell and rose, as logarithms, that a colour's mean moved, and a cell's."""
    details, cells = [], []
    for frame in frames:
        views = np.stack(np.hsplit(frame, cameras)).astype(np.float32)
        details.append(np.log(0.5 + sum(np.abs(np.diff(views, axis=axis)).mean((1, 2, 3)) for axis in (1, 2))))
        rows, columns = (size // CELLS for size in views.shape[1:3])
        tiled = views[:, : rows * CELLS, : columns * CELLS].reshape(cameras, CELLS, rows, CELLS, columns, 3)
        cells.append(tiled.sum(2).sum(3).reshape(cameras, -1, 3) / (rows * columns))
    detail, moved = np.array(details) - details[0], np.array(cells) - cells[0]
    colour, cell = np.abs(moved.mean(2)).max((0, 2)), np.abs(moved).max((0, 2, 3))
    return np.stack([-detail.min(0), detail.max(0), colour, cell], axis=1)


def limits(recorded: ArrayLike) -> np.ndarray:
    """From the `changes` of recordings. One in which the lights went out must not excuse everything."""
    signs = np.asarray(recorded)[..., : len(SIGNS)]
    slack = SLACK * (1 + 4 / len(signs))  # a few show only part of what can happen
    return np.maximum(slack * np.quantile(signs, 0.98, axis=0), LEAST)


def sign(found: np.ndarray, most: np.ndarray, cameras: tuple[str, ...]) -> str | None:
    excess = found[:, : len(SIGNS)] / most
    camera, which = np.unravel_index(excess.argmax(), excess.shape)
    return f"The picture decayed: {cameras[camera]} {SIGNS[which]}." if excess.max() > 1 else None


def is_frozen(found: list[np.ndarray], recorded: np.ndarray) -> np.ndarray:
    """For each video, whether nothing moves in any camera."""
    return np.array(found)[..., -1].max(1) < STILL * np.median(recorded[..., -1].max(1))
