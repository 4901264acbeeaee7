"""Whether a checkpoint should replace the champion. docs/nightly.md gives the rule."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from worldeval.records import Flag
from worldeval.stats import paired
from worldeval.stats.evaluation import Trial
from worldeval.stats.trust import Trust


@dataclass(frozen=True)
class Decision:
    checkpoint: str
    decision: Literal["promote", "hold", "inconclusive", "unsafe"]
    reason: str
    # It minus the champion, with the unscored rollouts of both counted against it.
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None


@dataclass(frozen=True)
class Promotion:
    champion_before: str | None
    champion: str | None
    decisions: list[Decision]


class Contest:
    """The outcomes of every checkpoint on the same scenes, at worst and at best."""

    def __init__(self, trials: list[Trial]) -> None:
        own = defaultdict(list)
        for each in trials:
            own[each.rollout.checkpoint.label].append(each)
        outcomes = {label: np.array([each.verdict.outcome for each in some]) for label, some in own.items()}
        self._worst = {label: (each == "success") * 1.0 for label, each in outcomes.items()}
        self._best = {label: (each != "failure") * 1.0 for label, each in outcomes.items()}
        tasks = [each.rollout.scene.task for each in next(iter(own.values()))]
        self._tasks = np.unique(tasks, return_inverse=True)[1]

    def __contains__(self, label: str) -> bool:
        return label in self._worst

    def least(self, label: str) -> float:
        return float(np.mean(np.bincount(self._tasks, self._worst[label]) / np.bincount(self._tasks)))

    def against(self, label: str, champion: str, rivals: int, margin: float) -> Decision:
        """The level is shared among the `rivals`, each of which could win by chance."""
        (worst,) = paired.pairs(np.stack([self._worst[label], self._best[champion]]), self._tasks)
        (best,) = paired.pairs(np.stack([self._best[label], self._worst[champion]]), self._tasks)
        figures = worst.difference, worst.ci_low, worst.ci_high
        gap = f"It is {worst.difference:+.2f} against {champion} ({worst.ci_low:+.2f} to {worst.ci_high:+.2f})"
        gap += ", with unscored rollouts counted against it" * (best.difference != worst.difference)
        if worst.difference > 0 and worst.p_value * rivals <= paired.LEVEL:
            return Decision(label, "promote", f"{gap}.", *figures)
        if best.ci_high < margin:
            return Decision(label, "hold", f"{gap}, so any gain is under {margin:g}.", *figures)
        return Decision(label, "inconclusive", f"{gap}, which these scenes cannot settle.", *figures)


def decide(
    candidates: list[str],
    champion: str | None,
    contest: Contest,
    trust: Trust,
    flags: list[Flag],
    refused: dict[str, str],
    margin: float,
) -> Promotion:
    """At most one candidate is promoted. `refused` says why a checkpoint has no rollouts."""
    unsafe = {each.checkpoint: each for each in reversed(flags) if each.cause == "policy"}
    made, reigning = {}, champion
    for label in candidates:
        if flag := unsafe.get(label):
            made[label] = Decision(label, "unsafe", f"Flagged {flag.kind}: {flag.evidence}")
        elif label not in contest:
            made[label] = Decision(label, "inconclusive", f"It was refused: {refused[label]}")
        elif trust.verdict != "trusted":
            made[label] = Decision(label, "inconclusive", f"The run is {trust.verdict}.")
        elif champion and champion not in contest:
            why = f"The champion {champion} was refused: {refused[champion]}. Mend it, or set nightly.champion."
            made[label] = Decision(label, "inconclusive", why)
    field = sorted((each for each in candidates if each not in made), key=contest.least, reverse=True)
    if field and not champion:
        if not contest.least(field[0]):
            made |= {each: Decision(each, "hold", "It never succeeds.") for each in field}
            return Promotion(None, None, [made[each] for each in candidates])
        reigning = field[0]
    for label in field:
        assert reigning
        if label == (champion or reigning):
            why = "It is the champion." if champion else "There was no champion, and it has the highest rate."
            made[label] = Decision(label, "promote", why)
            continue
        made[label] = contest.against(label, champion or reigning, len(field), margin)
        if made[label].decision == "promote" and reigning != champion:
            made[label] = replace(made[label], decision="hold", reason=f"{made[label].reason} {reigning} does as well.")
        elif made[label].decision == "promote":
            reigning = label
    return Promotion(champion, reigning, [made[each] for each in candidates])
