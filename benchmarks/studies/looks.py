"""Other looks for the testbed's table and objects."""

from contextlib import AbstractContextManager
from unittest.mock import patch

import numpy as np

from worldeval.testbed import render
from worldeval.testbed.canvas import COLUMNS, ROWS, Canvas, Colour


def drawn_by(canvas: type[Canvas]) -> AbstractContextManager[object]:
    """Within this, whatever the testbed records or shows to a policy has that look."""
    return patch.object(render, "Canvas", canvas)


class Tinted(Canvas):
    """A grey table."""

    def __init__(self) -> None:
        super().__init__()
        self._pixels += [-14, -4, 12]


class Checked(Canvas):
    """A darker, checked cloth."""

    def __init__(self) -> None:
        super().__init__()
        self._pixels += [-60, -48, -26] + 24 * ((ROWS // 8 + COLUMNS // 8) % 2 - 0.5)[..., None]


class Recoloured(Canvas):
    """The things that are picked up have other shades: a darker red, a darker blue, and magenta."""

    def _paint(self, outside: np.ndarray, colour: Colour) -> None:
        others = {render.RED: (200, 24, 20), render.BLUE: (30, 76, 200), render.PURPLE: (200, 50, 190)}
        super()._paint(outside, others.get(colour, colour))


class Reshaped(Canvas):
    """The cup is square, and the block and the hammer's head are round."""

    def disc(self, centre: np.ndarray, radius: float, colour: Colour) -> None:
        if colour == render.RED:
            return super().box(centre, radius, radius, colour)
        super().disc(centre, radius, colour)

    def box(self, centre: np.ndarray, half_width: float, half_height: float, colour: Colour) -> None:
        if colour in (render.BLUE, render.PURPLE):
            return super().disc(centre, half_width, colour)
        super().box(centre, half_width, half_height, colour)


class Imitated(Canvas):
    """A rough model of the scene: flat light, a greyer table, duller colours, and the camera a pixel off."""

    def __init__(self) -> None:
        super().__init__(COLUMNS + 1)
        self._pixels[:] = 222, 220, 214

    def _paint(self, outside: np.ndarray, colour: Colour) -> None:
        super()._paint(outside, tuple(0.8 * each + 0.2 * np.mean(colour) for each in colour))
