"""The tabletop's rules.

Positions run from 0 to 1, x rightwards and y downwards. An action is (x, y, grip) for the left arm, then for the
right: a position to move to, and a gripper that is closed above 0.5.

Only +, -, *, / and square roots are used here, in the script and in the renderer. IEEE 754 fixes their results, so
scripted episodes are the same bytes on any CPU, which the committed `data.dvc` depends on.
"""

from dataclasses import dataclass, replace

import numpy as np

FPS = 5
STEPS = 12
HOME = np.array([[0.12, 0.5, 0.0], [0.88, 0.5, 0.0]])
REACH = np.array([[[0.04, 0.04], [0.85, 0.96]], [[0.15, 0.04], [0.96, 0.96]]])  # arm, (lowest, highest), (x, y)
SPEED = 0.3  # the furthest that a gripper moves in a step
TOLERANCE = 0.07  # how near a grasp, a placement or a strike must be

Box = tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Task:
    instruction: str
    item_box: Box  # where the thing to pick up may start
    goal_box: Box


TASKS = {
    "place_cup": Task("place the cup on the coaster", ((0.5, 0.15), (0.78, 0.85)), ((0.25, 0.15), (0.55, 0.85))),
    "handover_block": Task(
        "hand the block to the right arm and put it on the mat", ((0.2, 0.15), (0.4, 0.85)), ((0.6, 0.15), (0.8, 0.85))
    ),
    "strike_block": Task(
        "pick up the hammer and strike the block", ((0.22, 0.15), (0.5, 0.8)), ((0.45, 0.15), (0.75, 0.85))
    ),
}


@dataclass(frozen=True)
class State:
    task: str
    arms: np.ndarray  # (2, 3), as in an action
    item: np.ndarray  # (2,) the cup, the block or the hammer
    goal: np.ndarray  # (2,) the coaster, the mat or the block to strike
    holder: int | None = None
    handed_over: bool = False
    struck: bool = False

    @property
    def success(self) -> bool:
        if self.task == "strike_block":
            return self.struck
        placed = self.holder is None and distance(self.item, self.goal) < TOLERANCE
        return placed and (self.handed_over or self.task == "place_cup")


def distance(a: np.ndarray, b: np.ndarray) -> float:
    dx, dy = a[:2] - b[:2]
    return float(np.sqrt(dx * dx + dy * dy))


def uniform(rng: np.random.Generator, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`Generator.uniform`, less the fused multiply-add that some CPUs' builds give it."""
    return low + (high - low) * rng.random(low.shape)


def reset(task: str, rng: np.random.Generator) -> State:
    while True:
        item, goal = (uniform(rng, *np.array(box)) for box in (TASKS[task].item_box, TASKS[task].goal_box))
        if distance(item, goal) > 0.25 and min(distance(item, home) for home in HOME) > 0.16:
            return State(task, HOME, item, goal)


def move(arms: np.ndarray, action: np.ndarray) -> np.ndarray:
    arms = arms.copy()
    for arm, command in enumerate(action.reshape(2, 3)):
        target = np.clip(command[:2], *REACH[arm])
        arms[arm, :2] += (target - arms[arm, :2]) * (SPEED / max(distance(target, arms[arm]), SPEED))
        arms[arm, 2] = command[2] > 0.5
    return arms


def step(state: State, action: np.ndarray) -> State:
    arms = move(state.arms, action)
    holder, handed_over = state.holder, state.handed_over
    item = state.item if holder is None else arms[holder, :2]
    for arm in range(2):
        closing = arms[arm, 2] > state.arms[arm, 2]
        if closing and distance(arms[arm], item) < TOLERANCE:
            handed_over |= holder == 0 and arm == 1
            holder, item = arm, arms[arm, :2]
    if holder is not None and not arms[holder, 2]:
        holder = None
    struck = state.struck or (holder is not None and distance(item, state.goal) < TOLERANCE)
    return replace(state, arms=arms, item=item, holder=holder, handed_over=handed_over, struck=struck)


def play(start: State, actions: np.ndarray) -> list[State]:
    """Every state of an episode, the start included."""
    states = [start]
    for action in actions:
        states.append(step(states[-1], action.astype(np.float64)))
    return states
