"""Which checkpoints differ, judged on the scenes that both met. docs/statistics.md gives the methods."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import binom

LEVEL = 0.05
Z = float(ndtri(1 - LEVEL / 2))
GRID = 32  # steps to a standard deviation of the test's statistic


@dataclass(frozen=True)
class Pair:
    first: int
    second: int
    difference: float  # first minus second
    ci_low: float  # 95%, for this pair alone
    ci_high: float
    p_value: float  # corrected for the number of pairs
    different: bool


@cache
def _tosses(count: int) -> np.ndarray:
    return binom.pmf(np.arange(count + 1), count, 0.5)


def _sign_flip(gaps: np.ndarray, weights: np.ndarray) -> float:
    """The two-sided sign-flip test of the weighted gaps. With equal weights it is McNemar's exact test.

    The null distribution is convolved, because Holm's correction needs smaller p-values than sampling can reach. The
    observed sum is rounded to the same grid as every other, so the test keeps its level.
    """
    gaps, weights = gaps[gaps != 0], weights[gaps != 0]
    steps = GRID * weights / np.linalg.norm(weights)
    null, observed = np.ones(1), 0
    for step in np.unique(steps):
        own = gaps[steps == step]
        sums = np.rint(step * np.arange(-len(own), len(own) + 1, 2)).astype(int)
        null = np.convolve(null, np.bincount(sums - sums[0], _tosses(len(own))))
        observed += sums[(own > 0).sum()]
    return min(1.0, 2 * float(null[len(null) // 2 + abs(observed) :].sum()))


def _compare(gaps: np.ndarray, weights: np.ndarray, z: float) -> tuple[float, float, float, float]:
    """The difference, Bonett and Price's interval, and the uncorrected p-value.

    The interval adds a win and a loss, which here weigh as much as the heaviest scene. It must agree with the test:
    where the tasks' differences cancel, flipping signs alone trusts a small task that happens to show none.
    """
    difference, exact = round(float(weights @ gaps), 12) + 0.0, _sign_flip(gaps, weights)  # never -0.0
    gaps, weights = np.append(gaps, (1, -1)), np.append(weights, [weights.max()] * 2)
    weights /= weights.sum()
    centre = float(weights @ gaps)
    error = float(np.linalg.norm(weights * (gaps - centre)))
    p_value = max(exact, 2 * float(ndtr(-abs(centre) / error)))
    return difference, max(centre - z * error, -1.0), min(centre + z * error, 1.0), p_value


def pairs(outcomes: np.ndarray, tasks: np.ndarray, level: float = LEVEL) -> list[Pair]:
    """Every two checkpoints that share a scored scene in every task.

    `outcomes` is (checkpoints, scenes) of 1, 0 or NaN for unscored. `tasks` is (scenes,), numbered from 0.
    """
    found, raw, z = [], [], float(ndtri(1 - level / 2))
    for first, second in combinations(range(len(outcomes)), 2):
        gaps = outcomes[first] - outcomes[second]
        shared = ~np.isnan(gaps)
        sizes = np.bincount(tasks, shared)
        if shared.any() and sizes.all():
            weights = 1 / (len(sizes) * sizes[tasks[shared]])
            difference, low, high, p_value = _compare(gaps[shared], weights, z)
            found.append((first, second, difference, low, high))
            raw.append(p_value)
    order = np.argsort(raw)
    holm = np.empty(len(raw))
    holm[order] = np.maximum.accumulate(np.sort(raw) * np.arange(len(raw), 0, -1)).clip(max=1)
    return [Pair(*each, p_value, p_value <= level) for each, p_value in zip(found, holm.tolist(), strict=True)]


def groups(count: int, pairs: list[Pair]) -> list[list[int]]:
    """The longest runs of checkpoints, given best first, within which no two differ. Runs may overlap."""
    ends = [
        min((pair.second for pair in pairs if pair.different and pair.first >= start), default=count)
        for start in range(count)
    ]
    return [list(range(start, end)) for start, end in enumerate(ends) if not start or end > ends[start - 1]]
