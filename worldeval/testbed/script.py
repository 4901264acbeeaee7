"""The scripted operator, who records demonstrations and failures. It is never ranked."""

import numpy as np

from worldeval.testbed.simulator import HOME, STEPS, State, uniform

MEETING = np.array([0.5, 0.5])


def _track(arm: int, waypoints: dict[int, np.ndarray], closed: range) -> np.ndarray:
    """One arm's commands: straight lines from home through the waypoints, which are keyed by step."""
    points = np.empty((STEPS + 1, 2))
    last, here = 0, HOME[arm, :2]
    for when, there in waypoints.items():
        points[last : when + 1] = here + (there - here) * (np.arange(when - last + 1) / (when - last))[:, None]
        last, here = when, there
    points[last:] = here
    return np.column_stack([points, [when in closed for when in range(STEPS + 1)]])[1:]


def demonstrate(start: State, errors: np.ndarray | None = None) -> np.ndarray:
    """(STEPS, 6) actions that do the task. `errors` (3, 2) displaces the aim at the item, the goal and the handover."""
    item, goal, meeting = np.stack([start.item, start.goal, MEETING]) + (0 if errors is None else errors)
    left, right = (_track(arm, {}, range(0)) for arm in range(2))
    if start.task == "place_cup":
        right = _track(1, {3: item, 4: item, 8: goal, 9: goal, 12: HOME[1, :2]}, range(4, 9))
    elif start.task == "strike_block":
        left = _track(0, {3: item, 4: item, 8: goal, 9: goal, 12: (HOME[0, :2] + goal) / 2 - [0.1, 0]}, range(4, 13))
    else:
        left = _track(0, {2: item, 3: item, 5: MEETING, 7: MEETING, 10: HOME[0, :2]}, range(3, 7))
        right = _track(1, {2: HOME[1, :2], 5: meeting, 6: meeting, 9: goal, 10: goal, 12: HOME[1, :2]}, range(6, 10))
    return np.hstack([left, right]).astype(np.float32)


def attempt(start: State, rng: np.random.Generator) -> np.ndarray:
    """A careless try, which fails more often than not.

    Most look competent and aim a little or far off, so that only the geometry tells a success from a failure.
    Some never close a gripper or barely move.
    """
    reach = np.array([[1, 1], [1, 1], [0.6, 0.6]]) * rng.choice([0.05, 0.08, 0.09, 0.2], (3, 1))
    actions = demonstrate(start, uniform(rng, -reach, reach))
    shake = np.tile([1.0, 1.0, 0.0], (STEPS, 2)) * 0.02 * rng.random()
    actions = actions + uniform(rng, -shake, shake)
    kind = rng.random()
    if kind < 0.04:
        actions[:, rng.choice([2, 5])] = 0
    elif kind < 0.08:
        actions = HOME.ravel() + (actions - HOME.ravel()) * max(0.0, rng.random() - 0.3)
    return actions.astype(np.float32)
