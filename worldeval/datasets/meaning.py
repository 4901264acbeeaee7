"""What the actions of a project's data mean. An adapter is right only for actions that mean the same."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from worldeval.config import ActionsConfig
from worldeval.errors import WorldEvalError
from worldeval.records import Episode


def declared(episodes: list[Episode]) -> ActionsConfig:
    """What the episodes say of their actions, where they agree."""
    first, known = episodes[0], ActionsConfig()
    for episode in episodes:
        clash = known.clash(episode.actions)
        if episode.action_dim != first.action_dim:
            clash = f"width {episode.action_dim}, not {first.action_dim}"
        if clash:
            raise WorldEvalError(f"The actions of {episode.name} have {clash}. Keep a project to one kind of action.")
        known = known.under(episode.actions)
    if known.relative and len({episode.fps for episode in episodes}) > 1:
        raise WorldEvalError("Relative actions mean different speeds at different rates. Keep the project to one rate.")
    return known


@dataclass(frozen=True)
class Meaning:
    declared: ActionsConfig
    rates: list[float]  # actions a second
    low: list[float]  # of each dimension, in the training episodes
    high: list[float]

    @classmethod
    def of(cls, declared: ActionsConfig, episodes: list[Episode], actions: np.ndarray) -> Meaning:
        return cls(declared, sorted({each.fps for each in episodes}), actions.min(0).tolist(), actions.max(0).tolist())

    def out_of_range(self, given: np.ndarray) -> str | None:
        low, high, typical = np.array(self.low), np.array(self.high), np.median(given, axis=0)
        margin = 0.25 * np.maximum(high - low, np.mean(high - low))
        for index in np.flatnonzero((typical < low - margin) | (typical > high + margin)):
            return (
                f"its action {index} is typically {typical[index]:.3g}, and the data's runs from {low[index]:.3g} to "
                f"{high[index]:.3g}; its units, its normalisation or its kind of action differ"
            )
        return None

    def objection(self, given: np.ndarray, recorded: np.ndarray) -> str | None:
        """Why a checkpoint's actions (steps, width) cannot be of this kind, given the recorded ones for the same steps.

        Few checkpoints declare their kind. These tests pass any policy that is merely bad, such as an untrained one.
        """
        given = given.astype(np.float64)  # a diverged policy's would overflow
        cost = np.abs(given[:, :, None] - recorded[:, None]).mean(0)
        places, better = linear_sum_assignment(cost)
        moved = places[places != better]
        now, then = cost[moved, moved].sum(), cost[moved, better[moved]].sum()
        # Idle joints are so alike that swapping them may halve a difference that is next to nothing.
        if then < 0.5 * now and now - then > 0.1 * np.mean(np.subtract(self.high, self.low)):
            return f"its actions are in another order: its dimension {moved[0]} follows the data's {better[moved[0]]}"
        off_centre = np.abs(recorded.mean(0)) > 0.5 * recorded.std(0)
        hugging_zero = np.abs(given).mean(0) < 0.2 * np.abs(recorded.mean(0))
        if not self.declared.relative and off_centre.sum() > 1 and hugging_zero[off_centre].mean() > 0.6:
            return "its actions stay near zero and the data's do not, so they look relative and the data's absolute"
        return self.out_of_range(given)
