"""The camera above the table."""

import numpy as np

from worldeval.testbed.simulator import HOME, State

SIZE = 64
CAMERA = "cam_high"
Colour = tuple[int, int, int]

_Y, _X = (np.mgrid[:SIZE, :SIZE] + 0.5).astype(np.float32)
_LIGHT = 1 - ((_X - 30) * (_X - 30) + (_Y - 26) * (_Y - 26)) / 16000
_TABLE = np.array([238, 226, 204], np.float32) * _LIGHT[..., None]
_GRIPPERS = ((40, 52, 74), (92, 44, 84))


def _paint(canvas: np.ndarray, outside: np.ndarray, colour: Colour) -> None:
    """Fill a shape, given each pixel's distance from its edge, with smooth borders."""
    near = outside < 0.7
    cover = np.minimum((0.7 - outside[near]) / 1.4, 1)[:, None]
    canvas[near] += (np.array(colour, np.float32) - canvas[near]) * cover


def _offsets(centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _X - float(centre[0] * SIZE), _Y - float(centre[1] * SIZE)


def _disc(centre: np.ndarray, radius: float) -> np.ndarray:
    dx, dy = _offsets(centre)
    return np.sqrt(dx * dx + dy * dy) - radius


def _box(centre: np.ndarray, half_width: float, half_height: float) -> np.ndarray:
    dx, dy = _offsets(centre)
    return np.maximum(np.abs(dx) - half_width, np.abs(dy) - half_height)


def _line(start: np.ndarray, end: np.ndarray, radius: float) -> np.ndarray:
    dx, dy = _offsets(start)
    x, y = ((end[:2] - start) * SIZE).tolist()
    along = np.clip((dx * x + dy * y) / (x * x + y * y), 0, 1)
    dx, dy = dx - along * x, dy - along * y
    return np.sqrt(dx * dx + dy * dy) - radius


def render(state: State) -> np.ndarray:
    """(SIZE, SIZE, 3) uint8 RGB."""
    canvas = _TABLE.copy()
    if state.task == "place_cup":
        _paint(canvas, _disc(state.goal, 7), (62, 168, 110))
    elif state.task == "handover_block":
        _paint(canvas, _box(state.goal, 7, 7), (244, 160, 52))
    elif state.struck:
        _paint(canvas, _box(state.goal, 6.5, 6.5), (252, 208, 20))
    else:
        _paint(canvas, _box(state.goal, 5, 5), (20, 150, 170))

    for home, arm in zip(HOME, state.arms, strict=True):
        _paint(canvas, _line(np.array([round(home[0]), home[1]]), arm, 1.6), (188, 184, 178))
    for colour, arm in zip(_GRIPPERS, state.arms, strict=True):
        _paint(canvas, _disc(arm, 2.5 if arm[2] else 3.8), colour)

    if state.task == "place_cup":
        _paint(canvas, _disc(state.item, 4.8), (222, 48, 52))
    elif state.task == "handover_block":
        _paint(canvas, _box(state.item, 4.2, 4.2), (44, 96, 226))
    else:
        _paint(canvas, _box(state.item + np.array([0, 0.08]), 1.4, 4), (150, 92, 44))
        _paint(canvas, _box(state.item, 5, 3), (150, 50, 200))
    for colour, arm in zip(_GRIPPERS, state.arms, strict=True):
        _paint(canvas, _disc(arm, 2.2), colour)
    return np.rint(canvas).astype(np.uint8)
