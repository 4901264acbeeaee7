"""From verdicts to success rates and a ranking."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from worldeval.stats.corrected import Estimate, interval, interval_of_mean


class Named:
    policy: str
    checkpoint: str

    @property
    def label(self) -> str:
        return f"{self.policy}/{self.checkpoint}"


@dataclass(frozen=True)
class Score(Named):
    """A checkpoint on a task."""

    policy: str
    checkpoint: str
    task: str
    trials: int  # the unscored ones included
    unscored: int
    success_rate: float | None  # among the trials that were scored or decayed
    ci_low: float | None
    ci_high: float | None
    real_success_rate: float | None
    in_training_pool: bool
    frechet: float | None
    credit: float | None = None  # the mean share of the task that was done
    decayed: int = 0  # of the unscored


@dataclass(frozen=True)
class Standing(Named):
    """A checkpoint over all tasks, each of which counts the same."""

    rank: int | None  # None: the run is untrusted, or some task has no scored trial
    policy: str
    checkpoint: str
    success_rate: float | None
    ci_low: float | None
    ci_high: float | None
    real_success_rate: float | None
    unscored: int
    decayed: int
    in_training_pool: bool
    corrected: Estimate | None = None  # the real rate, from the real trials and the predictions together


def rate(outcomes: list[str], decayed: int = 0) -> tuple[float | None, float | None, float | None]:
    """The success rate, and its 95% interval.

    What the judge left unscored is left out. What decayed is not, because bad policies cause decay: it earns no
    success, and the interval's top allows for all of it having succeeded.
    """
    successes, scored = outcomes.count("success"), len(outcomes) - outcomes.count("unscored")
    if not scored:
        return None, None, None
    count = scored + decayed
    return successes / count, interval(successes / count, count)[0], interval((successes + decayed) / count, count)[1]


def _mean(rates: list[float | None]) -> float | None:
    known = [each for each in rates if each is not None]
    return round(fmean(known), 12) if len(known) == len(rates) else None


def _interval(scores: list[Score]) -> tuple[float | None, float | None]:
    """Of the mean over tasks. As in `rate`, the top allows for all that decayed having succeeded."""
    if any(each.success_rate is None for each in scores):
        return None, None
    rates, decayed = np.array([(each.success_rate, each.decayed) for each in scores], float).T
    counts = np.array([each.trials - each.unscored + each.decayed for each in scores])
    return interval_of_mean(rates, counts)[0], interval_of_mean(rates + decayed / counts, counts)[1]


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
            *_interval(groups[names]),
            _mean([score.real_success_rate for score in groups[names]]),
            sum(score.unscored for score in groups[names]),
            sum(score.decayed for score in groups[names]),
            groups[names][0].in_training_pool,
        )
        for names, mean in means.items()
    ]
    return sorted(standings, key=lambda standing: standing.rank or len(standings) + 1)
