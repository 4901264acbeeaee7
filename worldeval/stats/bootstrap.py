"""Intervals for the agreement of the true predicted and true real rates. docs/statistics.md gives the methods."""

import numpy as np

from worldeval.stats.agreement import compare

DRAWS = 500
TAILS = (0.025, 0.975)
SMOOTHING = 0.25  # added to the variance of every count of successes, so that 0 of 10 is not taken as certain


def _errors(
    outcomes: np.ndarray, rates: np.ndarray, counts: np.ndarray, shocks: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draws of the rates' sampling errors (checkpoints, DRAWS), each scene's part in them, and the variance left.

    A scene's shock moves every rate that the scene is in. An infinite count makes a rate exact.
    """
    freedom = np.maximum(counts - 1, 1)
    parts = np.nan_to_num(outcomes - rates[:, None]) / np.sqrt(counts * freedom)[:, None]
    variance = np.where(counts > 1, rates * (1 - rates), 0.25) / freedom
    rest = np.maximum(variance - np.square(parts).sum(1), 0)
    own = np.sqrt(rest + SMOOTHING / counts**2)[:, None] * rng.standard_normal((len(rates), DRAWS))
    return parts @ shocks + own, parts - parts.mean(0), rest.sum() * (1 - 1 / len(rates))


def _moment(first: np.ndarray, second: np.ndarray, noise: float) -> np.ndarray:
    """Draws of the sum of centred products, centred on what it would be without noise. Column 0 is the observed."""
    products = ((first - first.mean(0)) * second).sum(0)
    return products - products.mean() + products[0] - noise


def _mmrv(real: np.ndarray, proxy: np.ndarray) -> np.ndarray:
    """Of each column, for a proxy without ties. Sorting spares the comparison of every pair."""
    ranked = np.take_along_axis(real, proxy.argsort(0), 0)
    below, above = np.maximum.accumulate(ranked), np.minimum.accumulate(ranked[::-1])[::-1]
    return np.maximum(below - ranked, ranked - above).mean(0)


def _pearson(covariance: np.ndarray, true_spread: np.ndarray, seen_spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws of r, freed of attenuation, for the interval's low end and for its high end.

    A draw may overshoot to 2 on its own side, or the mean over tasks could never reach an r of 1. Where noise explains
    all of a side's spread, r could be anything; but if its sign is clear, it is no weaker than it looks.
    """
    r, seen = (covariance / np.sqrt(np.maximum(each, 1e-24)) for each in (true_spread, seen_spread))
    least, most = np.where(true_spread > 0, r.clip(-2, 1), -2), np.where(true_spread > 0, r.clip(-1, 2), 2)
    low, high = np.quantile(covariance, TAILS)
    return np.maximum(least, seen) if low > 0 else least, np.minimum(most, seen) if high < 0 else most


def _ladder(rates: np.ndarray, spread: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rates in rising order, shrunk to each draw of their true spread, without noise and with it."""
    order, centred = rates.argsort(), rates - rates.mean()
    true = centred[order, None] * np.sqrt(spread / max(centred @ centred, 1e-12))
    return true, true + np.roll(errors[order], 1, 1)  # another draw's errors are independent of this one's spread


def _task(
    outcomes: np.ndarray, real: np.ndarray, trials: np.ndarray, by_scene: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(5, DRAWS): low r, high r, MMRV, and what noise adds to a right ranking's and takes from a reversed one's."""
    proxy, shocks = np.nanmean(outcomes, 1), rng.standard_normal((outcomes.shape[1], DRAWS))
    proxy_errors, proxy_parts, proxy_rest = _errors(outcomes, proxy, (~np.isnan(outcomes)).sum(1), shocks, rng)
    real_errors, real_parts, real_rest = _errors(by_scene, real, np.where(trials > 0, trials, np.inf), shocks, rng)
    proxy_errors[:, 0] = real_errors[:, 0] = 0
    proxies, reals = proxy[:, None] + proxy_errors, real[:, None] + real_errors

    proxy_spread = _moment(proxies, proxies, np.square(proxy_parts).sum() + proxy_rest).clip(0)
    real_spread = _moment(reals, reals, np.square(real_parts).sum() + real_rest).clip(0)
    covariance = _moment(proxies, reals, (proxy_parts * real_parts).sum())
    least, most = _pearson(covariance, proxy_spread * real_spread, proxies.var(0) * reals.var(0) * len(real) ** 2)

    (true, noisy), (_, ranks) = _ladder(real, real_spread, real_errors), _ladder(proxy, proxy_spread, proxy_errors)
    worst = np.maximum(true - true[0], true[-1] - true).mean(0)
    return np.array([least, most, _mmrv(reals, proxies), _mmrv(noisy, ranks), worst - _mmrv(noisy, ranks[::-1])])


def intervals(
    outcomes: np.ndarray, tasks: np.ndarray, real: np.ndarray, trials: np.ndarray, by_scene: np.ndarray
) -> dict[str, tuple[float, float] | None]:
    """95% intervals for the means over tasks of Pearson r and MMRV. None where `compare` gives None.

    `outcomes` and `by_scene` are (checkpoints, scenes): the predicted and the real outcome, or NaN. `tasks` is
    (scenes,). `real` and `trials` are (checkpoints, tasks); a rate whose trials are NaN is taken as exact.
    """
    rng = np.random.default_rng(0)
    rows, draws = [], []
    for task in range(real.shape[1]):
        known = ~np.isnan(real[:, task]) & ~np.isnan(outcomes[:, tasks == task]).all(1)
        cells = np.ix_(known, tasks == task)
        if known.any():
            rows += [(str(task), *each) for each in zip(real[known, task], np.nanmean(outcomes[cells], 1), strict=True)]
            draws.append(_task(outcomes[cells], real[known, task], trials[known, task], by_scene[cells], rng))
    point = compare(rows).mean
    found: dict[str, tuple[float, float] | None] = {"pearson": None, "mmrv": None}
    if point.mmrv is None:
        return found
    least, most, mmrv, added, taken = np.quantile(np.mean(draws, 0), TAILS, axis=1).T.tolist()
    if point.pearson is not None:
        found["pearson"] = max(min(least[0], point.pearson), -1.0), min(max(most[1], point.pearson), 1.0)
    low = min(mmrv[0], point.mmrv - added[1], 2 * point.mmrv - mmrv[1])
    high = max(mmrv[1], point.mmrv + taken[1], 2 * point.mmrv - mmrv[0])
    found["mmrv"] = max(low, 0.0), min(high, 1.0)
    return found
