"""From verdicts to success rates and a ranking."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from scipy.stats import binomtest


@dataclass(frozen=True)
class Score:
    """A checkpoint on a task."""

    policy: str
    checkpoint: str
    task: str
    trials: int  # the unscored ones included
    unscored: int
    success_rate: float | None  # among the scored trials
    ci_low: float | None
    ci_high: float | None
    real_success_rate: float | None
    in_training_pool: bool
    frechet: float | None
    credit: float | None = None  # the mean share of the rubric's steps that were done


@dataclass(frozen=True)
class Standing:
    """A checkpoint over all tasks, each of which counts the same."""

    rank: int | None  # None: some task has no scored trial, so the mean could not be compared with the others'
    policy: str
    checkpoint: str
    success_rate: float | None
    real_success_rate: float | None
    unscored: int
    in_training_pool: bool


def rate(outcomes: list[str]) -> tuple[float | None, float | None, float | None]:
    """The success rate among scored trials, and its 95% Wilson interval."""
    scored = len(outcomes) - outcomes.count("unscored")
    if not scored:
        return None, None, None
    test = binomtest(outcomes.count("success"), scored)
    low, high = test.proportion_ci(method="wilson")
    return float(test.statistic), float(low), float(high)


def _mean(rates: list[float | None]) -> float | None:
    known = [each for each in rates if each is not None]
    return round(fmean(known), 12) if len(known) == len(rates) else None


def ranking(scores: list[Score]) -> list[Standing]:
    """Best first. Equal checkpoints share a rank."""
    groups = defaultdict(list)
    for score in scores:
        groups[score.policy, score.checkpoint].append(score)
    means = {names: _mean([score.success_rate for score in own]) for names, own in groups.items()}
    standings = [
        Standing(
            None if mean is None else 1 + sum(other is not None and other > mean for other in means.values()),
            *names,
            mean,
            _mean([score.real_success_rate for score in groups[names]]),
            sum(score.unscored for score in groups[names]),
            groups[names][0].in_training_pool,
        )
        for names, mean in means.items()
    ]
    return sorted(standings, key=lambda standing: standing.rank or len(standings) + 1)
