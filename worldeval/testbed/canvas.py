"""Drawing flat shapes on the table, as a camera sees them."""

import numpy as np

from worldeval.testbed.simulator import HOME

SIZE = 64
Colour = tuple[int, int, int]

ROWS, COLUMNS = (np.mgrid[:SIZE, :SIZE] + 0.5).astype(np.float32)
GRIPPERS = ((40, 52, 74), (92, 44, 84))


class Canvas:
    """`x` and `y` say where on the table each pixel looks. They and all sizes are in pixels of the overhead camera."""

    def __init__(self, x: np.ndarray = COLUMNS, y: np.ndarray = ROWS) -> None:
        self._x, self._y = x, y
        light = 1 - ((x - 30) * (x - 30) + (y - 26) * (y - 26)) / 16000
        self._pixels = np.ascontiguousarray(np.array([238, 226, 204], np.float32) * light[..., None])

    def _paint(self, outside: np.ndarray, colour: Colour) -> None:
        """Fill a shape, given each pixel's distance from its edge, with smooth borders."""
        near, pixels = np.flatnonzero(outside < 0.7), self._pixels.reshape(-1, 3)
        cover, under = np.minimum((0.7 - outside.take(near)) / 1.4, 1)[:, None], pixels.take(near, 0)
        pixels[near] = under + (np.array(colour, np.float32) - under) * cover

    def _offsets(self, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._x - float(centre[0] * SIZE), self._y - float(centre[1] * SIZE)

    def disc(self, centre: np.ndarray, radius: float, colour: Colour) -> None:
        dx, dy = self._offsets(centre)
        self._paint(np.sqrt(dx * dx + dy * dy) - radius, colour)

    def box(self, centre: np.ndarray, half_width: float, half_height: float, colour: Colour) -> None:
        dx, dy = self._offsets(centre)
        self._paint(np.maximum(np.abs(dx) - half_width, np.abs(dy) - half_height), colour)

    def _line(self, start: np.ndarray, end: np.ndarray, radius: float, colour: Colour) -> None:
        dx, dy = self._offsets(start)
        x, y = ((end[:2] - start) * SIZE).tolist()
        along = np.clip((dx * x + dy * y) / (x * x + y * y), 0, 1)
        dx, dy = dx - along * x, dy - along * y
        self._paint(np.sqrt(dx * dx + dy * dy) - radius, colour)

    def arms(self, arms: np.ndarray) -> None:
        """They pass under the things on the table."""
        for home, arm in zip(HOME, arms, strict=True):
            self._line(np.array([round(home[0]), home[1]]), arm, 1.6, (188, 184, 178))
        for colour, arm in zip(GRIPPERS, arms, strict=True):
            self.disc(arm, 2.5 if arm[2] else 3.8, colour)

    def finished(self, arms: np.ndarray) -> np.ndarray:
        """uint8 RGB, with the grippers' tips over everything."""
        for colour, arm in zip(GRIPPERS, arms, strict=True):
            self.disc(arm, 2.2, colour)
        return np.rint(self._pixels).astype(np.uint8)
