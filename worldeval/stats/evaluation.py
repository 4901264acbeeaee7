"""All that an evaluation found."""

from dataclasses import dataclass

from worldeval.records import Rollout, Verdict
from worldeval.stats.agreement import Comparison
from worldeval.stats.scores import Score
from worldeval.stats.trust import Trust


@dataclass(frozen=True)
class Trial:
    rollout: Rollout
    verdict: Verdict
    real_success: int | None


@dataclass(frozen=True)
class Evaluation:
    trials: list[Trial]
    scores: list[Score]
    comparison: Comparison
    trust: Trust
    judge_accuracy: float | None
    distance: str | None  # the name of the scores' Frechet distance
    unmatched: list[str]  # real results for what was not evaluated
