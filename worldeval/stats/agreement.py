"""How well a proxy's success rates agree with real ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np


@dataclass(frozen=True)
class Agreement:
    pearson: float | None  # None: undefined, because one side is constant
    mmrv: float | None  # None: there is nothing to rank
    mae: float | None


@dataclass(frozen=True)
class Comparison:
    tasks: dict[str, Agreement]
    mean: Agreement  # over tasks; undefined where any task's is, or a task that the proxy cannot rank would not count
    pooled: Agreement


def mmrv(real: np.ndarray, proxy: np.ndarray) -> float:
    """Mean maximum rank violation, as SIMPLER computes it."""
    violated = (proxy[:, None] > proxy) != (real[:, None] > real)
    return float((np.abs(real[:, None] - real) * violated).max(1).mean())


def regret(real: Sequence[float], proxy: Sequence[float]) -> float:
    """The real success lost by picking the predicted winner, or the worst of several that tie."""
    rates, predicted = np.round([real, proxy], 12)
    return float(rates.max() - rates[predicted == predicted.max()].min())


def _agreement(pairs: list[tuple[float, float]]) -> Agreement:
    real, proxy = np.array(pairs).round(12).T  # rates that differ only by rounding are ties
    return Agreement(
        float(np.corrcoef(real, proxy)[0, 1]) if np.ptp(real) and np.ptp(proxy) else None,
        mmrv(real, proxy) if len(real) > 1 else None,
        float(np.abs(real - proxy).mean()),
    )


def compare(rows: Iterable[tuple[str, float, float]]) -> Comparison:
    """From a task, a real rate and a proxy rate for each checkpoint and task."""
    pairs = defaultdict(list)
    for task, real, proxy in rows:
        pairs[task].append((real, proxy))
    if not pairs:
        return Comparison({}, Agreement(None, None, None), Agreement(None, None, None))
    tasks = {task: _agreement(own) for task, own in pairs.items()}
    columns = zip(*(vars(each).values() for each in tasks.values()), strict=True)
    mean = Agreement(*(None if None in column else fmean(column) for column in columns))
    return Comparison(tasks, mean, _agreement([pair for own in pairs.values() for pair in own]))


def kappa(pairs: list[tuple[bool, bool]]) -> float | None:
    """Cohen's, of labels and verdicts. It is undefined where both never vary."""
    if not pairs:
        return None
    labels, verdicts = np.array(pairs).T
    chance = labels.mean() * verdicts.mean() + (1 - labels.mean()) * (1 - verdicts.mean())
    return float(((labels == verdicts).mean() - chance) / (1 - chance)) if chance < 1 else None
