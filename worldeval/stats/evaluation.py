"""All that an evaluation found."""

from dataclasses import dataclass

from worldeval.records import Flag, Rollout, Verdict
from worldeval.stats.agreement import Comparison
from worldeval.stats.checks import Checks
from worldeval.stats.choice import Choice
from worldeval.stats.scores import Score
from worldeval.stats.trust import Trust


@dataclass(frozen=True)
class Trial:
    rollout: Rollout
    verdict: Verdict
    real_success: int | None


def judges(trials: list[Trial]) -> list[str]:
    """The models that gave a verdict."""
    return sorted({each.verdict.judge for each in trials if each.verdict.outcome != "unscored"})


@dataclass(frozen=True)
class Evaluation:
    trials: list[Trial]
    scores: list[Score]
    choice: Choice
    comparison: Comparison
    intervals: dict[str, tuple[float, float] | None]  # of the comparison's mean
    proxies: dict[str, dict[str, float | None]]
    trust: Trust
    checks: Checks
    flags: list[Flag]
    distance: str | None  # the name of the scores' Frechet distance
    unmatched: list[str]  # real results for what was not evaluated
