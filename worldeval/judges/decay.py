"""Noticing that a long video has decayed: that it has blurred, broken up or drifted in colour as no recording does.

Each frame is compared with its own video's first, so a room that the recordings never showed is no sign of decay.
"""

from collections.abc import Iterable

import numpy as np

SIGNS = ("blurred", "broke up", "drifted in colour")
SLACK = 1.5
LEAST = np.array([0.3, 0.3, 12.0])  # so that recordings in which little moves do not set a hair trigger


def changes(frames: Iterable[np.ndarray], cameras: int) -> np.ndarray:
    """(cameras, signs): the most that detail fell and rose, as logarithms, and that a colour's mean moved."""
    details, colours = [], []
    for frame in frames:
        views = np.stack(np.hsplit(frame, cameras)).astype(np.float32)
        details.append(np.log(0.5 + sum(np.abs(np.diff(views, axis=axis)).mean((1, 2, 3)) for axis in (1, 2))))
        colours.append(views.mean((1, 2)))
    detail, colour = np.array(details) - details[0], np.abs(np.array(colours) - colours[0])
    return np.stack([-detail.min(0), detail.max(0), colour.max((0, 2))], axis=1)


def limits(recorded: list[np.ndarray]) -> np.ndarray:
    """From the `changes` of recordings. One in which the lights went out must not excuse everything."""
    slack = SLACK * (1 + 4 / len(recorded))  # a few show only part of what can happen
    return np.maximum(slack * np.quantile(recorded, 0.98, axis=0), LEAST)


def sign(found: np.ndarray, most: np.ndarray, cameras: tuple[str, ...]) -> str | None:
    camera, which = np.unravel_index((found / most).argmax(), found.shape)
    return f"The picture decayed: {cameras[camera]} {SIGNS[which]}." if (found > most).any() else None
