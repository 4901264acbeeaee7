"""The statistics against known truth: `python benchmarks/statistics_by_simulation.py [SEED]` prints Markdown tables.

A scene has a difficulty that all checkpoints share. An outcome is a success where a standard normal, made of that
difficulty and of luck, falls below the quantile of the true rate. So the true rates are known exactly.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from worldeval.stats.agreement import mmrv
from worldeval.stats.bootstrap import intervals
from worldeval.stats.corrected import corrected
from worldeval.stats.paired import pairs
from worldeval.stats.scores import Score, ranking, rate

EVEN, UNEVEN = (40, 40, 40), (10, 30, 80)

# From the real rates' normal quantiles and noise to the predicted rates' quantiles; and the correlation of the normals
# behind a real outcome and its prediction.
PROXIES: dict[str, tuple[Callable[[np.ndarray, np.ndarray], np.ndarray], float]] = {
    "perfect": (lambda real, noise: real, 0.99),
    "good": (lambda real, noise: real + 0.15 * noise, 0.97),
    "biased": (lambda real, noise: real + 0.8, 0.9),
    "poor": (lambda real, noise: 0.5 * real + 0.5 * noise, 0.4),
    "useless": (lambda real, noise: 0.7 * noise, 0),
    "reversed": (lambda real, noise: -real, -0.8),
    "flat": (lambda real, noise: 0.05 * real, 0),
    "flat, reversed": (lambda real, noise: -0.05 * real, 0),
}


@dataclass(frozen=True)
class World:
    scenes: tuple[int, ...] = EVEN
    shared: float = 0.5  # the part of the variance that is the scene's difficulty
    unscored: float = 0

    @property
    def tasks(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.scenes)), self.scenes)

    def normals(self, rng: np.random.Generator, count: int) -> np.ndarray:
        draws = rng.standard_normal((count + 1, sum(self.scenes)))
        return self.shared**0.5 * draws[0] + (1 - self.shared) ** 0.5 * draws[1:]

    def outcomes(self, rng: np.random.Generator, rates: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return np.where(rng.random(normals.shape) < self.unscored, np.nan, normals < ndtri(rates)[:, self.tasks])

    def both(self, rng: np.random.Generator, real: np.ndarray, proxy: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The true predicted rates, and every scene's predicted and real outcome."""
        distort, link = PROXIES[proxy]
        rates = ndtr(distort(ndtri(real), rng.standard_normal(real.shape)))
        normals, others = self.normals(rng, len(real)), self.normals(rng, len(real))
        predicted = self.outcomes(rng, rates, link * normals + (1 - link**2) ** 0.5 * others)
        return rates, predicted, (normals < ndtri(real)[:, self.tasks]).astype(float)

    def __str__(self) -> str:
        even = len(set(self.scenes)) == 1
        sizes = f"{len(self.scenes)} x {self.scenes[0]}" if even else " + ".join(map(str, self.scenes))
        link = {0: ", independent", 0.5: "", 0.9: ", strongly correlated"}[self.shared]
        return sizes + link + f", {self.unscored:.0%} unscored" * bool(self.unscored)


def covered(truth: float, low: float, high: float) -> tuple[bool, float]:
    return low - 1e-9 <= truth <= high + 1e-9, high - low


def pair_figures(rng: np.random.Generator, repeats: int, world: World, rates: np.ndarray) -> np.ndarray:
    """How often any equal pair is called different, and the first pair is; the first pair's coverage and width."""
    means, figures = rates.mean(1), []
    while len(figures) < repeats:
        if found := pairs(world.outcomes(rng, rates, world.normals(rng, len(rates))), world.tasks):
            wrong = any(pair.different and abs(means[pair.first] - means[pair.second]) < 1e-9 for pair in found)
            pair = found[0]
            truth = means[pair.first] - means[pair.second]
            figures.append((wrong, pair.different, *covered(truth, pair.ci_low, pair.ci_high)))
    return np.mean(figures, 0)


def agreement_figures(
    rng: np.random.Generator,
    repeats: int,
    world: World,
    count: int,
    span: tuple[float, float],
    proxy: str,
    trials: int,
    kind: str,
) -> np.ndarray:
    """The coverage and width for r, and for MMRV. Each repeat has new true rates, uniform over the span."""
    rs, mmrvs, tasks = [], [], world.tasks
    for _ in range(repeats):
        truth = rng.uniform(*span, (count, len(world.scenes)))
        rates, outcomes, by_scene = world.both(rng, truth, proxy)
        counts = np.full(truth.shape, np.nan if kind == "exact" else trials)
        if kind == "paired":
            by_scene[:, np.concatenate([np.arange(size) >= trials for size in world.scenes])] = np.nan
            counts = np.minimum(counts, world.scenes)
            real = np.array([np.nanmean(by_scene[:, tasks == task], 1) for task in range(truth.shape[1])]).T
        else:
            by_scene[:] = np.nan
            real = truth if kind == "exact" else rng.binomial(trials, truth) / trials
        if kind == "on other scenes":  # which the checkpoints share, though the table does not say so
            other = World((trials,) * len(world.scenes), world.shared)
            real = other.outcomes(rng, truth, other.normals(rng, count)).reshape(count, -1, trials).mean(2)
        found, columns = intervals(outcomes, tasks, real, counts, by_scene), list(zip(truth.T, rates.T, strict=True))
        if found["pearson"]:
            rs.append(covered(np.mean([np.corrcoef(*each)[0, 1] for each in columns]), *found["pearson"]))
        if found["mmrv"]:
            mmrvs.append(covered(np.mean([mmrv(*each) for each in columns]), *found["mmrv"]))
    return np.append(np.mean(rs, 0), np.mean(mmrvs, 0))


def corrected_figures(
    rng: np.random.Generator, repeats: int, world: World, trials: tuple[int, ...], rates: tuple[float, ...], proxy: str
) -> np.ndarray:
    """The coverage and width, and the same of Wilson's interval from the real trials alone."""
    figures, tasks = [], world.tasks
    untried = np.concatenate([np.arange(size) >= tried for size, tried in zip(world.scenes, trials, strict=True)])
    worth = len(trials) ** 2 / sum(1 / each for each in trials)
    for _ in range(repeats):
        _, (predicted,), (real,) = world.both(rng, np.array([rates]), proxy)
        real[untried] = np.nan
        found, own = corrected(predicted, real, tasks), np.mean(np.bincount(tasks, real == 1) / trials)
        centre = (worth * own + 1.96**2 / 2) / (worth + 1.96**2)
        reach = 1.96 * (worth * own * (1 - own) + 1.96**2 / 4) ** 0.5 / (worth + 1.96**2)
        ends = (found.ci_low, found.ci_high), (centre - reach, centre + reach)
        figures.append([covered(np.mean(rates), *each) for each in ends])
    return np.mean(figures, 0)


def mean_figures(
    rng: np.random.Generator, repeats: int, world: World, rates: tuple[float, ...], count: int, decay: float
) -> np.ndarray:
    """The coverage and width for the leader of `count` equal checkpoints. `decay` is the share of successes lost."""
    figures = []
    for _ in range(repeats):
        drawn, scores = world.outcomes(rng, np.array([rates] * count), world.normals(rng, count)), []
        lost = (drawn == 1) & (rng.random(drawn.shape) < decay)
        named = np.select([lost | np.isnan(drawn), drawn == 1], ["unscored", "success"], "failure")
        for name, task in np.ndindex(count, len(rates)):
            own, decayed = named[name, world.tasks == task].tolist(), lost[name, world.tasks == task].sum()
            counts = len(own), own.count("unscored"), *rate(own, decayed)
            scores.append(Score("", str(name), str(task), *counts, None, False, None, None, decayed))
        leader = ranking(scores)[0]
        figures.append(covered(np.mean(rates), leader.ci_low, leader.ci_high))
    return np.mean(figures, 0)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def listed(values: tuple[float, ...]) -> str:
    return ", ".join(map(str, values if len(set(values)) > 1 else values[:1]))


def pair_table(rng: np.random.Generator, repeats: int) -> None:
    table(
        f"Pairs: {repeats:,} repeats with 2 checkpoints, {repeats // 4:,} with 12",
        *("Scenes", "Checkpoints", "First's rates", "Others' rates", "False alarm", "Gap found", "Covers", "Width"),
    )
    half, high, low = (0.5,) * 3, (0.65,) * 3, (0.35,) * 3
    for world, count, first, others in (
        (World(), 2, half, half),
        (World(shared=0), 2, half, half),
        (World((5, 5, 5)), 2, half, half),
        (World(UNEVEN, unscored=0.1), 2, (0.5, 0.1, 0.9), (0.5, 0.1, 0.9)),
        (World(UNEVEN, shared=0), 2, (0.8, 0.3, 0.4), (0.2, 0.6, 0.7)),
        (World((4, 60), shared=0), 2, (0.7, 0.05), (0.3, 0.45)),
        (World((8, 200), shared=0.9), 2, (0.9, 0.02), (0.6, 0.32)),
        (World((1,) * 20), 2, (0.7,) * 20, (0.4,) * 20),
        (World((10,)), 2, (0.95,), (0.05,)),
        (World(), 2, (0.99,) * 3, (0.95,) * 3),
        (World(), 12, half, half),
        (World(UNEVEN, shared=0, unscored=0.1), 12, half, half),
        (World(), 2, high, low),
        (World(shared=0), 2, high, low),
        (World(UNEVEN, shared=0), 2, high, low),
        (World(), 12, high, low),
        (World(shared=0), 12, high, low),
        (World(shared=0, unscored=0.1), 12, high, low),
        (World(UNEVEN), 12, high, low),
        (World(UNEVEN, shared=0), 12, high, low),
    ):
        rates = np.array([first] + [others] * (count - 1))
        wrong, found, covers, width = pair_figures(rng, repeats if count == 2 else repeats // 4, world, rates)
        equal = np.isclose(sum(first), sum(others))
        shares = f"{wrong:.1%}" if equal or count > 2 else "", "" if equal else f"{found:.1%}", f"{covers:.1%}"
        row(world, count, listed(first), listed(others), *shares, f"{width:.2f}")


def agreement_table(rng: np.random.Generator, repeats: int) -> None:
    table(
        f"Pearson r and MMRV: {repeats:,} repeats",
        *("Scenes", "Checkpoints", "Real rates", "Proxy", "Real trials a task", "r covers", "Width", "MMRV covers"),
        "Width",
    )
    wide = (0.05, 0.95)
    for world, count, span, proxy, trials, kind in (
        (World(), 8, wide, "perfect", 40, "paired"),
        (World(), 8, wide, "good", 40, "paired"),
        (World(), 8, wide, "good", 10, "paired"),
        (World(), 8, wide, "biased", 20, "unpaired"),
        (World(), 8, wide, "poor", 40, "paired"),
        (World(), 8, wide, "poor", 20, "on other scenes"),
        (World(), 8, wide, "useless", 0, "exact"),
        (World(), 8, wide, "reversed", 20, "unpaired"),
        (World(), 5, wide, "flat", 0, "exact"),
        (World(), 5, wide, "flat, reversed", 50, "unpaired"),
        (World((40,) * 10), 5, wide, "flat, reversed", 0, "exact"),
        (World((40,)), 3, wide, "useless", 0, "exact"),
        (World(), 8, (0.45, 0.55), "good", 20, "unpaired"),
        (World(), 8, (0.01, 0.2), "good", 40, "paired"),
        (World(UNEVEN, unscored=0.1), 8, wide, "good", 20, "paired"),
        (World((20,), shared=0), 4, wide, "poor", 10, "unpaired"),
        (World((200,)), 12, wide, "good", 200, "paired"),
        (World((200,)), 12, wide, "poor", 0, "exact"),
        (World((20,) * 6, shared=0), 5, wide, "perfect", 20, "unpaired"),
        (World((100, 100)), 30, wide, "perfect", 25, "unpaired"),
    ):
        r, r_width, rank, rank_width = agreement_figures(rng, repeats, world, count, span, proxy, trials, kind)
        setting = world, count, f"{span[0]} to {span[1]}", proxy, f"{trials} {kind}" if trials else kind
        row(*setting, f"{r:.1%}", f"{r_width:.2f}", f"{rank:.1%}", f"{rank_width:.2f}")


def corrected_table(rng: np.random.Generator, repeats: int) -> None:
    proxies = ("good", "biased", "useless", "reversed")
    table(
        f"The corrected rate, as coverage and width by proxy: {repeats:,} repeats",
        *("Scenes", "Real trials a task", "Real rates", *(each.capitalize() for each in proxies), "Real trials alone"),
    )
    for world, trials, rates in (
        (World((40,)), (5,), (0.35,)),
        (World((100,)), (10,), (0.3,)),
        (World((100,)), (10,), (0.95,)),
        (World(), (5,) * 3, (0.5,) * 3),
        (World(), (5,) * 3, (0.02,) * 3),
        (World(), (10,) * 3, (0.5,) * 3),
        (World(), (10,) * 3, (0.2, 0.5, 0.9)),
        (World(), (10,) * 3, (0.9,) * 3),
        (World(), (10,) * 3, (0.99,) * 3),
        (World(UNEVEN, unscored=0.1), (5, 10, 30), (0.5, 0.05, 0.05)),
        (World((200,) * 3), (10,) * 3, (0.7,) * 3),
        (World((300, 300, 40)), (20, 20, 5), (0.99, 0.8, 0.75)),
        (World((200,) * 3), (30,) * 3, (0.5,) * 3),
    ):
        found = np.array([corrected_figures(rng, repeats, world, trials, rates, proxy) for proxy in proxies])
        cells = (f"{covers:.1%}, {width:.2f}" for covers, width in (*found[:, 0], found[:, 1].mean(0)))
        row(world, listed(trials), listed(rates), *cells)


def mean_table(rng: np.random.Generator, repeats: int) -> None:
    table(
        f"The mean over tasks: {repeats:,} repeats with 1 checkpoint, {repeats // 4:,} with more",
        *("Scenes", "Rates", "Successes that decay", "Best of", "Covers", "Width"),
    )
    half = (0.5,) * 3
    for world, rates, count, decay in (
        (World(), half, 1, 0),
        (World(), (0.01,) * 3, 1, 0),
        (World(), (0.99,) * 3, 1, 0),
        (World(), (0.1, 0.5, 0.9), 1, 0),
        (World((10,) * 3), (0.8,) * 3, 1, 0),
        (World(UNEVEN), half, 1, 0),
        (World(UNEVEN), (0.02,) * 3, 1, 0),
        (World(UNEVEN), (0.98,) * 3, 1, 0),
        (World(UNEVEN, unscored=0.1), (0.5, 0.05, 0.05), 1, 0),
        (World(UNEVEN), (0.99, 0.5, 0.5), 1, 0),
        (World((10, 200, 200, 200)), (0.5, 0.01, 0.01, 0.01), 1, 0),
        (World((10, 200, 200, 200)), (0.8, 0.99, 0.99, 0.99), 1, 0),
        (World(), (0.8,) * 3, 1, 0.2),
        (World(), half, 12, 0),
        (World(), half, 100, 0),
    ):
        covers, width = mean_figures(rng, repeats if count == 1 else repeats // 4, world, rates, count, decay)
        row(world, listed(rates), f"{decay:.0%}" * bool(decay), count, f"{covers:.1%}", f"{width:.2f}")


def rate_table() -> None:
    table(
        "One rate: exact, over the true rates 0.01, 0.02, ... 0.99",
        *("Trials", "Mean coverage", "Least", "Width"),
    )
    truths = np.arange(1, 100)[:, None] / 100
    for trials in (5, 10, 20, 40, 120):
        counts = range(trials + 1)
        low, high = np.transpose([rate(["success"] * each + ["failure"] * (trials - each))[1:] for each in counts])
        chances = binom.pmf(counts, trials, truths)
        covers, width = (chances * ((low <= truths) & (truths <= high))).sum(1), np.mean(chances @ (high - low))
        row(trials, f"{covers.mean():.1%}", f"{covers.min():.1%}", f"{width:.2f}")


if __name__ == "__main__":
    generators = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 2).spawn(4)
    pair_table(generators[0], 4000)
    agreement_table(generators[1], 1000)
    corrected_table(generators[2], 2000)
    mean_table(generators[3], 4000)
    rate_table()
