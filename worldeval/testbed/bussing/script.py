"""The scripted operators, who look at the table before each chunk. They are never ranked."""

import numpy as np

from worldeval.testbed.bussing.table import CHUNK, CONTAINERS, OWNERS, Table
from worldeval.testbed.simulator import HOME

SLOTS = np.array([[-0.09, 0], [0.09, 0], [0.09, 0], [-0.09, 0]])  # where in its container each thing goes


def _next(table: Table, arm: int) -> tuple[np.ndarray, list[int]]:
    """Where an arm should go, and its grip at each step."""
    if (held := table.held[arm]) is not None:
        return CONTAINERS[arm] + SLOTS[held], [1, 1, 1, 0]
    left = [thing for thing, owner in enumerate(OWNERS) if owner == arm and not table.cleared(thing)]
    return (table.things[left[0]], [0, 0, 0, 1]) if left else (HOME[arm, :2], [0, 0, 0, 0])


def _chunk(table: Table, moves: list[tuple[np.ndarray, list[int]]]) -> np.ndarray:
    """(CHUNK, 6): each arm arrives a step before the chunk's end."""
    shares = np.minimum(np.arange(1, CHUNK + 1) / (CHUNK - 1), 1)[:, None]
    arms = zip(table.arms[:, :2], moves, strict=True)
    return np.hstack([np.column_stack([here + (to - here) * shares, grip]) for here, (to, grip) in arms])


def demonstrate(table: Table) -> np.ndarray:
    return _chunk(table, [_next(table, arm) for arm in range(2)])


def attempt(table: Table, rng: np.random.Generator, error: float, blunders: float) -> np.ndarray:
    """It aims off by up to `error`. With `blunders`, it sometimes grips at the wrong time or goes somewhere else."""
    moves = []
    for arm in range(2):
        to, grip = _next(table, arm)
        if rng.random() < blunders:
            grip = rng.integers(2, size=CHUNK).tolist()
        if rng.random() < blunders:
            to = rng.uniform([0.05 + 0.45 * arm, 0.05], [0.5 + 0.45 * arm, 0.95])
        if table.arms[arm, 2] and table.held[arm] is None and rng.random() < 3 * blunders:
            to, grip = CONTAINERS[arm], [1, 1, 1, 0]  # it has not noticed that its gripper is empty
        moves.append((to + rng.uniform(-error, error, 2), grip))
    return _chunk(table, moves)
