"""A real success rate from a few real trials and many predictions. docs/statistics.md gives the method."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

DOUBT = 0.5  # imagined wrong predictions of each kind, since a few trials can all agree by luck
SLACK = 0.15  # 0 is Clopper and Pearson's interval, and 0.5 Jeffreys's. At 0.2, coverage dips under 93%


@dataclass(frozen=True)
class Estimate:
    rate: float
    ci_low: float
    ci_high: float
    trials: int  # real ones


def interval(rate: float, trials: float) -> tuple[float, float]:
    """A 95% interval for a proportion that, unlike Wilson's, holds for few trials and near 0 and 1."""
    successes, failures = rate * trials, (1 - rate) * trials
    low = betaincinv(successes + SLACK, failures + 1 - SLACK, 0.025)
    high = betaincinv(successes + 1 - SLACK, failures + SLACK, 0.975)
    return float(low) if successes >= 1e-9 else 0.0, float(high) if failures >= 1e-9 else 1.0


def _least_mean(rates: np.ndarray, trials: np.ndarray) -> float:
    """From the beta distribution with the mean and variance of the weighted trials, and of one imagined trial."""
    if rates.max() < 1e-9:
        return 0.0
    weights = 1 / (len(trials) * trials)
    rates, trials, weights = np.append(rates, SLACK), np.append(trials, 1), np.append(weights, weights.max())
    weights /= weights @ trials
    mean = weights @ (trials * rates)
    worth = mean * (1 - mean) / (weights**2 @ (trials * (rates * (1 - mean) ** 2 + (1 - rates) * mean**2)))
    return float(betaincinv(mean * worth, (1 - mean) * worth, 0.025))


def interval_of_mean(rates: np.ndarray, trials: np.ndarray) -> tuple[float, float]:
    """A 95% interval for the mean of the tasks' rates. Both are (tasks,). With equal tasks it is `interval`.

    The trial that `interval` imagines here weighs as much as one of the smallest task, which may look steady by luck.
    """
    return _least_mean(rates, trials), 1 - _least_mean(1 - rates, trials)


def corrected(predicted: np.ndarray, real: np.ndarray, tasks: np.ndarray) -> Estimate | None:
    """Prediction-powered inference of one checkpoint's mean over tasks. None where some task has no real trial.

    All are (scenes,). `predicted` is NaN where unscored, and `real` where no real trial was made. The scenes of the
    real trials must have been chosen at random within each task.
    """
    tried, scored = ~np.isnan(real), ~np.isnan(predicted)
    scenes, trials = np.bincount(tasks), np.bincount(tasks, tried)
    if not tried.any() or not trials.all():
        return None
    predicted = np.where(scored, predicted, predicted[scored].mean() if scored.any() else 0.5)
    weights = 1 / (len(trials) * trials[tasks[tried]])
    missed = np.mean(np.bincount(tasks, predicted) / scenes) - weights @ predicted[tried]

    # Two imagined trials follow the real ones: a success predicted to fail, and the reverse.
    leverage = np.append(weights, [weights.max()] * 2)
    masses = np.append(weights, [DOUBT * weights.max()] * 2)
    both = np.array([np.append(real[tried], (1, 0)), np.append(predicted[tried], (0, 1))])
    truth, guess = both - np.average(both, 1, masses)[:, None]
    reliance = np.clip(masses @ (truth * guess) / (masses @ guess**2), 0, 1)
    rate = round(float(np.clip(weights @ real[tried] + reliance * missed, 0, 1)), 12)

    # The predictions take away only the variance of having tried some scenes and not all.
    share = np.append((trials / scenes)[tasks[tried]], [(trials / scenes).min()] * 2)
    squares = share * truth**2 + (1 - share) * (truth - reliance * guess) ** 2
    worth = (masses @ truth**2) / (masses @ (leverage * squares))  # in plain real trials
    return Estimate(rate, *interval(rate, worth), int(tried.sum()))
