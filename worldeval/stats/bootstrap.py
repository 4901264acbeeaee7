"""Intervals for the agreement of the true predicted and true real rates. docs/statistics.md gives the methods."""

import numpy as np

from worldeval.stats.agreement import compare

DRAWS = 500
SMOOTHING = 0.5  # successes' worth of variance that every rate gains, so that 0 of 10 is not taken as certain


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


def _task(
    outcomes: np.ndarray, real: np.ndarray, trials: np.ndarray, by_scene: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(5, DRAWS): r at its least and at its most, MMRV, and what noise adds to a right ranking's and takes from a
    reversed one's."""
    proxy, shocks = np.nanmean(outcomes, 1), rng.standard_normal((outcomes.shape[1], DRAWS))
    proxy_error, proxy_parts, proxy_rest = _errors(outcomes, proxy, (~np.isnan(outcomes)).sum(1), shocks, rng)
    real_error, real_parts, real_rest = _errors(
        by_scene, real, np.nan_to_num(trials, nan=np.inf, posinf=np.inf), shocks, rng
    )
    proxy_error[:, 0] = real_error[:, 0] = 0
    proxies, reals = proxy[:, None] + proxy_error, real[:, None] + real_error

    proxy_spread = _moment(proxies, proxies, np.square(proxy_parts).sum() + proxy_rest).clip(0)
    real_spread = _moment(reals, reals, np.square(real_parts).sum() + real_rest).clip(0)
    scale = np.sqrt(proxy_spread * real_spread)
    r = _moment(proxies, reals, (proxy_parts * real_parts).sum()) / np.maximum(scale, 1e-12)
    least, most = np.where(scale > 0, r.clip(-2, 1), -1), np.where(scale > 0, r.clip(-1, 2), 2)

    def shrunk(rates: np.ndarray, spread: np.ndarray) -> np.ndarray:
        centred = rates - rates.mean()
        return centred[:, None] * np.sqrt(spread / max(centred @ centred, 1e-12))

    # The bootstrap's own errors are reused in another order, so that they do not depend on the draw's spread.
    true_real = shrunk(real, real_spread)[real.argsort()]
    noisy_real = true_real + np.roll(real_error, 1, 1)[real.argsort()]
    noisy_proxy = (shrunk(proxy, proxy_spread) + np.roll(proxy_error, 1, 1))[proxy.argsort()]
    worst = np.maximum(true_real - true_real[0], true_real[-1] - true_real).mean(0)
    added, taken = _mmrv(noisy_real, noisy_proxy), worst - _mmrv(noisy_real, noisy_proxy[::-1])
    return np.array([least, most, _mmrv(reals, proxies), added, taken])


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
    least, most, mmrv, added, taken = np.quantile(np.mean(draws, 0), (0.025, 0.975), axis=1).T.tolist()
    if point.pearson is not None:
        found["pearson"] = max(min(least[0], point.pearson), -1.0), min(max(most[1], point.pearson), 1.0)
    low = min(mmrv[0], point.mmrv - added[1], 2 * point.mmrv - mmrv[1])
    high = max(mmrv[1], point.mmrv + taken[1], 2 * point.mmrv - mmrv[0])
    found["mmrv"] = max(low, 0.0), min(high, 1.0)
    return found
