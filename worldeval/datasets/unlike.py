"""Telling from their first frames which scenes of a task are unlike which."""

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from worldeval import video

ROWS = 48  # of the cells in which first frames are compared
CHANGED = 40  # of 255: how far a cell's colour moves when a thing comes or goes
FOREIGN = 2  # times the distance between neighbours
MOMENTS = 12  # at which actions are compared


def _cells(frames: np.ndarray) -> np.ndarray:
    return video.resize(frames, ROWS, ROWS * frames.shape[2] // frames.shape[1]).astype(np.float32)


def are_foreign(frames: np.ndarray, known: np.ndarray) -> bool:
    """Whether they are much further from the `known` frames than those are from each other, as in another room."""
    ours, theirs = (_cells(each).reshape(len(each), -1) for each in (frames, known))
    nearest, usual = cdist(ours, theirs, "cityblock").min(1), np.sort(cdist(theirs, theirs, "cityblock"))[:, 1]
    return bool(np.median(nearest) > FOREIGN * np.median(usual))


def _layouts_differ(frames: np.ndarray) -> np.ndarray:
    """(N, N). Light that changes all over, and a thing that is nudged by a cell, do not count."""
    cells = _cells(frames)
    cells -= np.median(cells, (1, 2), keepdims=True)
    low, high = (near(cells, (1, 3, 3, 1)) for near in (minimum_filter, maximum_filter))
    new = np.array([(np.maximum(low - each, each - high) > CHANGED).any(-1).sum((1, 2)) for each in cells])
    return new + new.T >= 2


def pairs(frames: np.ndarray, actions: list[np.ndarray]) -> list[tuple[int, int]]:
    """A scene and the success whose signal should fail in it, from their first frames and actions (steps, width).

    Each signal is used once, as far from its own scene as can be. Where the layout is fixed, there is no pair.
    """
    paths = np.stack([each[video.evenly(len(each), MOMENTS)].ravel() for each in actions])
    apart = cdist(paths, paths) * _layouts_differ(frames)
    chosen = zip(*linear_sum_assignment(apart, maximize=True), strict=True)
    return [(int(scene), int(donor)) for scene, donor in chosen if apart[scene, donor] > 0]
