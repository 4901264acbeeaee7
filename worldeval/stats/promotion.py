"""Whether a checkpoint should replace the champion. docs/nightly.md gives the rule."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from worldeval.records import Episode, Flag, Rollout, Verdict
from worldeval.stats import paired
from worldeval.stats.thresholds import LEAST_SCENES
from worldeval.stats.trust import Trust

GROWTH = 1.42  # of the scenes, from one look to the next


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
    gate: bool = False  # it says what a night would do, and changes nothing


def looks(scenes: int) -> list[int]:
    """After how many scenes of each task a decision may be made, if the largest task has so many."""
    found = [min(scenes, LEAST_SCENES)]
    while found[-1] < scenes:
        found.append(min(scenes, round(found[-1] * GROWTH)))
    return found


class Contest:
    """The outcomes of checkpoints, at worst and at best. Each may have met only the first scenes of every task."""

    def __init__(self, scenes: list[Episode], judged: Iterable[tuple[Rollout, Verdict]]) -> None:
        columns = {each.name: column for column, each in enumerate(scenes)}
        self._tasks = np.unique([each.task for each in scenes], return_inverse=True)[1]
        self._early = len(looks(int(np.bincount(self._tasks).max()))) - 1
        self._outcomes: dict[str, np.ndarray] = defaultdict(lambda: np.full((2, len(scenes)), np.nan))
        self.unanswered = set()  # those with a video that the judge gave no verdict on
        for rollout, verdict in judged:
            label, outcome = rollout.checkpoint.label, verdict.outcome
            self._outcomes[label][:, columns[rollout.scene.name]] = outcome == "success", outcome != "failure"
            if outcome == "unscored" and not verdict.decayed:
                self.unanswered.add(label)

    def __contains__(self, label: str) -> bool:
        return label in self._outcomes

    def left(self, label: str) -> int:
        """How many scenes it has not met."""
        return int(np.isnan(self._outcomes[label][0]).sum())

    def least(self, label: str) -> float:
        met = ~np.isnan(worst := self._outcomes[label][0])
        return float(np.mean(np.bincount(self._tasks[met], worst[met]) / np.bincount(self._tasks[met])))

    def against(self, label: str, champion: str, rivals: int, margin: float) -> Decision:
        """The level is shared among the `rivals`, each of which could win by chance, and again among early looks.

        The test is two-sided, so the last look promotes wrongly at half the level, and the early ones at the rest.
        """
        left = max(self.left(label), self.left(champion))
        level = paired.LEVEL / (self._early if left else 1)
        (ours, theirs), tasks = (self._outcomes[each] for each in (label, champion)), self._tasks
        (worst,), (best,) = (paired.pairs(np.stack([ours[n], theirs[1 - n]]), tasks, level) for n in range(2))
        figures = worst.difference, worst.ci_low, worst.ci_high
        gap = f"It is {worst.difference:+.2f} against {champion} ({worst.ci_low:+.2f} to {worst.ci_high:+.2f})"
        gap += f" after {len(tasks) - left} of {len(tasks)} scenes" * bool(left)
        gap += ", with unscored rollouts counted against it" * (best.difference != worst.difference)
        if worst.difference > 0 and worst.p_value * rivals <= level:
            return Decision(label, "promote", f"{gap}.", *figures)
        if best.ci_high < margin:
            return Decision(label, "hold", f"{gap}, so any gain is under {margin:g}.", *figures)
        return Decision(label, "inconclusive", f"{gap}, which these scenes cannot settle.", *figures)


def undecided(field: list[str], champion: str | None, contest: Contest, margin: float) -> set[str]:
    """The checkpoints that must meet more scenes before every decision on `field` is certain."""
    if not field or (champion and champion not in contest):
        return set()
    field = sorted(field, key=contest.least, reverse=True)
    bar = champion or field[0]
    made = {each: contest.against(each, bar, len(field), margin).decision for each in field if each != bar}
    better = [each for each in made if made[each] == "promote"]
    pairs = [(each, bar) for each in made if made[each] == "inconclusive"]
    pairs += [
        (each, better[0]) for each in better[1:] if contest.against(each, better[0], 1, margin).decision != "hold"
    ]
    behind = {each for pair in pairs for each in pair if contest.left(each) == max(map(contest.left, pair))}
    doubtful = contest.unanswered | ({bar} if not champion and not contest.least(bar) else set())
    return {each for each in behind | doubtful if contest.left(each)}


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
