"""The testbed's checkpoints at five times the control rate."""

from typing import Any

import numpy as np

from worldeval.testbed import policies
from worldeval.testbed.simulator import HOME

FACTOR = 5


def quickened(actions: np.ndarray) -> np.ndarray:
    """(steps, 6) to (FACTOR x steps, 6), along straight lines from home through each action."""
    points = np.vstack([HOME.ravel(), actions])
    return np.linspace(points[:-1], points[1:], FACTOR + 1, axis=1, dtype=np.float32)[:, 1:].reshape(-1, HOME.size)


class Policy(policies.Policy):
    horizon = FACTOR * policies.Policy.horizon

    def act(self, *observed: Any, **named: Any) -> tuple[np.ndarray, np.ndarray]:
        actions, latents = super().act(*observed, **named)
        return np.stack(list(map(quickened, actions))), latents.repeat(FACTOR, axis=1)
