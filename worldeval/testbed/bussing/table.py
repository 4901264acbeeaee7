"""The task's rules and its cameras.

The left arm puts two pieces of rubbish in the bin, and the right arm two dishes on the tray. Each thing is a quarter
of the credit, and success is all four. The arms move and grasp as in the short tasks.
"""

from dataclasses import dataclass

import numpy as np

from worldeval.testbed.canvas import COLUMNS, ROWS, SIZE, Canvas
from worldeval.testbed.render import BLUE, CAMERA, GREEN, ORANGE, PURPLE, RED, TEAL
from worldeval.testbed.simulator import HOME, TOLERANCE, distance, move, uniform

TASK = "bussing_table"
INSTRUCTION = "put the rubbish in the bin and the dishes on the tray"
CAMERAS = (CAMERA, "cam_side")
CHUNK = 4  # steps
CHUNKS = 6  # in an episode; a flawless one needs four

OWNERS = (0, 0, 1, 1)  # the arm that clears each thing, which is also the number of its container
AREAS = np.array([[[0.12, 0.1], [0.42, 0.6]], [[0.58, 0.1], [0.88, 0.6]]])  # where each arm's things start
CONTAINERS = np.array([[0.24, 0.85], [0.76, 0.85]])
HALF_SIZE = np.array([0.2, 0.11])  # of a container

# The second camera stands beyond the table's left edge, so far things are smaller.
_DEPTH = 1 / (0.92 + 0.22 * ROWS / SIZE)
_X = np.hstack([COLUMNS, SIZE / 2 - 1.08 * (ROWS - SIZE / 2) * _DEPTH])
_Y = np.hstack([ROWS, SIZE / 2 + 1.12 * (COLUMNS - SIZE / 2) * _DEPTH])


@dataclass(frozen=True)
class Table:
    arms: np.ndarray  # (2, 3), as in an action
    things: np.ndarray  # (4, 2)
    held: tuple[int | None, ...] = (None, None)  # by each arm

    def cleared(self, thing: int) -> bool:
        inside = np.abs(self.things[thing] - CONTAINERS[OWNERS[thing]]) < HALF_SIZE
        return bool(inside.all()) and thing not in self.held

    @property
    def credit(self) -> float:
        return sum(map(self.cleared, range(len(OWNERS)))) / len(OWNERS)

    def step(self, action: np.ndarray) -> Table:
        arms, things, held = move(self.arms, action.astype(np.float64)), self.things.copy(), list(self.held)
        for arm, gripper in enumerate(arms):
            if gripper[2] > self.arms[arm, 2]:
                gap, nearest = min((distance(gripper, each), thing) for thing, each in enumerate(things))
                held[arm] = nearest if gap < TOLERANCE and nearest not in held else None
            if held[arm] is not None:
                things[held[arm]] = gripper[:2]
            if not gripper[2]:
                held[arm] = None
        return Table(arms, things, tuple(held))

    def views(self) -> dict[str, np.ndarray]:
        canvas = Canvas(_X, _Y)
        for centre, colour in zip(CONTAINERS, (ORANGE, GREEN), strict=True):
            canvas.box(centre, float(HALF_SIZE[0] * SIZE), float(HALF_SIZE[1] * SIZE), colour)
        canvas.arms(self.arms)
        canvas.box(self.things[0], 4.2, 4.2, BLUE)
        canvas.box(self.things[1], 4.6, 3.6, PURPLE)
        canvas.disc(self.things[2], 4.8, RED)
        canvas.disc(self.things[3], 4.8, TEAL)
        return dict(zip(CAMERAS, np.hsplit(canvas.finished(self.arms), 2), strict=True))


def reset(rng: np.random.Generator) -> Table:
    while True:
        things = np.stack([uniform(rng, *AREAS[owner]) for owner in OWNERS])
        everything = [*things, *HOME]
        if min(distance(a, b) for index, a in enumerate(things) for b in everything[index + 1 :]) > 0.17:
            return Table(HOME, things)
