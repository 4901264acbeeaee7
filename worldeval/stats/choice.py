"""From scores to what may be said of them: an order, what cannot be told apart, and a winner."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from worldeval.names import natural
from worldeval.records import Flag
from worldeval.stats import paired
from worldeval.stats.corrected import corrected
from worldeval.stats.scores import Standing
from worldeval.stats.trust import Trust


@dataclass(frozen=True)
class Outcomes:
    """The share of successes, or NaN, for each checkpoint, best first, and each scene."""

    predicted: np.ndarray
    real: np.ndarray
    tasks: np.ndarray  # the number of each scene's


@dataclass(frozen=True)
class Choice:
    ranking: list[Standing]
    comparisons: list[dict[str, Any]]
    groups: list[list[str]]
    winner: dict[str, Any] | None


def choose(standings: list[Standing], outcomes: Outcomes, trust: Trust, flags: list[Flag]) -> Choice:
    """Only a trusted run names a winner, and an untrusted one gives no order at all."""
    rows = zip(standings, outcomes.predicted, outcomes.real, strict=True)
    standings = [replace(each, corrected=corrected(ours, real, outcomes.tasks)) for each, ours, real in rows]
    if trust.verdict == "untrusted":
        unranked = (replace(each, rank=None) for each in standings)
        return Choice(sorted(unranked, key=lambda each: natural(each.label)), [], [], None)
    labels, pairs = [each.label for each in standings], paired.pairs(outcomes.predicted, outcomes.tasks)
    comparisons = [vars(each) | {"first": labels[each.first], "second": labels[each.second]} for each in pairs]
    groups = [[labels[row] for row in group] for group in paired.groups(len(labels), pairs)]
    unsafe = {each.checkpoint for each in flags if each.cause == "policy"}
    sound = [row for row, each in enumerate(standings) if each.label not in unsafe]
    if trust.verdict != "trusted" or not sound or not standings[sound[0]].success_rate:
        return Choice(standings, comparisons, groups, None)
    beaten = {each.second for each in pairs if each.first == sound[0] and each.different and each.difference > 0}
    tied = [labels[row] for row in sound[1:] if row not in beaten]
    return Choice(standings, comparisons, groups, {"checkpoint": labels[sound[0]], "tied_with": tied})
