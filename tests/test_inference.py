import json
from dataclasses import asdict
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom, binomtest, norm, permutation_test

from worldeval.stats.agreement import compare, regret
from worldeval.stats.bootstrap import intervals
from worldeval.stats.corrected import corrected, interval, interval_of_mean
from worldeval.stats.paired import Pair, groups, pairs

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
TASKS = np.repeat(range(3), 40)
LADDER = np.linspace(0.1, 0.9, 6)[:, None].repeat(3, 1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(rng, rates):
    return (rng.random((len(rates), len(TASKS))) < rates[:, TASKS]).astype(float)


def by_task(outcomes):
    return outcomes.reshape(len(outcomes), 3, -1).mean(2)


def unpaired(outcomes, real, trials):
    return intervals(outcomes, TASKS, real, np.full(real.shape, trials), outcomes * NAN)


def test_equal_tasks_give_mcnemars_test_and_bonett_and_prices_interval():
    outcomes = np.array([(1, 0)] * 14 + [(0, 1)] * 4 + [(1, 1)] * 22, float).T
    (pair,) = pairs(outcomes, np.arange(40) % 2)
    centre, reach = 10 / 42, norm.isf(0.025) * np.sqrt((20 / 42 - (10 / 42) ** 2) / 42)
    assert pair.p_value == pytest.approx(binomtest(14, 18).pvalue) and pair.different
    assert (pair.difference, pair.ci_low, pair.ci_high) == pytest.approx((0.25, centre - reach, centre + reach))


def test_unequal_tasks_count_the_same_and_give_the_permutation_test():
    gaps, tasks = np.array([1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1]), np.repeat([0, 1], [5, 7])
    weighted = gaps / np.where(tasks, 7, 5)
    expected = permutation_test((weighted,), np.sum, permutation_type="samples", n_resamples=np.inf)
    (pair,) = pairs(np.array([gaps > 0, gaps < 0], float), tasks)
    assert (pair.difference, pair.p_value) == pytest.approx(((1 + 5 / 7) / 2, expected.pvalue))


def test_holm_corrects_for_the_pairs():
    outcomes = (np.arange(30) < np.array([[16], [6], [0]])).astype(float)
    found = pairs(outcomes, np.zeros(30, int))
    assert [pair.p_value for pair in found] == pytest.approx([2 * 2**-9, 3 * 2**-15, 2**-5])


def test_a_pair_needs_a_shared_scene_in_every_task():
    outcomes = np.array([[1, NAN, 1], [0, 1, 1], [NAN, 1, 0], [NAN, NAN, NAN]])
    found = pairs(outcomes, np.array([0, 0, 1]))
    assert [(pair.first, pair.second, pair.difference) for pair in found] == [(0, 1, 0.5), (1, 2, 0.5)]
    assert pairs(outcomes[:1], np.array([0, 0, 1])) == []


def test_identical_checkpoints_are_not_known_to_be_equal():
    (pair,) = pairs(np.ones((2, 120)), TASKS)
    assert pair.ci_low < pair.difference == 0 < pair.ci_high and pair.p_value == 1
    assert json.loads(json.dumps(asdict(pair), allow_nan=False))["different"] is False


def test_a_small_task_that_shows_no_difference_is_not_trusted():
    outcomes = np.array([[1] * 63, [1] * 3 + [0] * 20 + [1] * 40], float)
    (pair,) = pairs(outcomes, np.repeat([0, 1], [3, 60]))
    assert pair.ci_low < 0 and not pair.different


def test_pairs_find_a_gap_and_rarely_invent_one(rng):
    rates = np.array([[0.65] * 3] + [[0.35] * 3] * 4)
    runs = np.array([[pair.different for pair in pairs(draw(rng, rates), TASKS)] for _ in range(300)])
    assert runs[:, :4].mean() > 0.9 and runs[:, 4:].any(1).mean() <= 0.05


@pytest.mark.parametrize(
    ("count", "different", "expected"),
    [
        (0, [], []),
        (1, [], [[0]]),
        (3, [], [[0, 1, 2]]),
        (3, [(0, 2)], [[0, 1], [1, 2]]),
        (4, [(1, 2)], [[0, 1], [2, 3]]),
        (3, [(0, 1), (1, 2)], [[0], [1], [2]]),
    ],
)
def test_groups_are_maximal_runs(count, different, expected):
    every = [
        Pair(*each, 0, 0, 0, 1, each in different) for each in product(range(count), repeat=2) if each[0] < each[1]
    ]
    assert groups(count, every) == expected


def test_regret_takes_the_worst_of_a_tie():
    assert regret([0.2, 0.9, 0.5], [0.1, 0.8, 0.3]) == 0
    assert regret([0.2, 0.9, 0.5], [0.1, 0.1 + 0.2, 0.3]) == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("proxy", "r", "mmrv"),
    [(LADDER, 1, 0), (1 - LADDER, -1, 0.64), (LADDER[[0, 1, 5, 3, 4, 2]], 17 / 35, 4 / 15)],
)
def test_agreement_intervals_hold_the_truth_and_the_estimate_and_say_something(rng, proxy, r, mmrv):
    runs = []
    for _ in range(100):
        outcomes, real = draw(rng, proxy), rng.binomial(30, LADDER) / 30
        found = unpaired(outcomes, real, 30)
        point = compare(zip("abc" * 6, real.flat, by_task(outcomes).flat, strict=True)).mean
        assert all(low - 1e-9 <= getattr(point, name) <= high + 1e-9 for name, (low, high) in found.items())
        runs.append((found["pearson"], found["mmrv"]))
    low, high = np.transpose(runs)
    truth = np.array([[r], [mmrv]])
    assert (((low <= truth) & (truth <= high)).mean(1) >= 0.93).all()
    assert ((high - low).mean(1) < (0.6, 0.35)).all()


def test_luck_that_both_sides_share_is_not_agreement(rng):
    outcomes = draw(rng, np.full((8, 3), 0.5))
    assert intervals(outcomes, TASKS, by_task(outcomes), np.full((8, 3), 40), outcomes)["pearson"][0] < 0


def test_real_trials_on_the_same_scenes_or_exact_rates_narrow_the_interval(rng):
    outcomes = draw(rng, LADDER)
    real = by_task(outcomes)
    paired = intervals(outcomes, TASKS, real, np.full(real.shape, 40), outcomes)
    assert (
        paired["pearson"][0] > unpaired(outcomes, real, NAN)["pearson"][0] > unpaired(outcomes, real, 40)["pearson"][0]
    )
    assert json.dumps(unpaired(outcomes, real, 1), allow_nan=False) == json.dumps(unpaired(outcomes, real, 1))


def test_agreement_intervals_are_undefined_where_the_estimates_are(rng):
    outcomes, nothing = draw(rng, LADDER), {"pearson": None, "mmrv": None}
    assert unpaired(outcomes[:1], LADDER[:1], 10) == nothing
    assert unpaired(outcomes, LADDER * NAN, NAN) == unpaired(outcomes * NAN, LADDER, 10) == nothing
    for found in unpaired(outcomes * 0, LADDER, 10), unpaired(outcomes, LADDER * 0, NAN):
        assert found["pearson"] is None and found["mmrv"][0] == 0
    outcomes[0, :40] = NAN
    assert unpaired(outcomes, LADDER * (1, 1, NAN), 40)["pearson"][0] > 0.5


@pytest.mark.parametrize("trials", [5, 10, 11, 30])
def test_the_interval_of_a_rate_covers_and_lies_within_the_exact_one(trials):
    counts, truths = range(trials + 1), np.linspace(0, 1, 501)[:, None]
    low, high = np.transpose([interval(count / trials, trials) for count in counts])
    exact = np.transpose([binomtest(count, trials).proportion_ci() for count in counts])
    assert (binom.pmf(counts, trials, truths) * ((low <= truths) & (truths <= high))).sum(1).min() >= 0.93
    assert (exact[0] <= low).all() and (high <= exact[1]).all()


@pytest.mark.parametrize(
    ("trials", "rates", "widest"),
    [
        ((40, 40, 40), (0.5, 0.5, 0.5), 0.19),
        ((40, 40, 40), (0.01, 0.01, 0.01), 0.06),
        ((40, 40, 40), (0.99, 0.99, 0.99), 0.06),
        ((10, 30, 80), (0.5, 0.5, 0.5), 0.28),
        ((10, 30, 80), (0.98, 0.98, 0.98), 0.13),
        ((10, *[200] * 7), (0.5, *[0.01] * 7), 0.12),  # nearly all the variance is the small task's
        ((10, *[200] * 7), (0.8, *[0.99] * 7), 0.09),
    ],
)
def test_the_interval_of_a_mean_over_tasks_covers_and_says_something(rng, trials, rates, widest):
    drawn = rng.binomial(trials, rates, (2000, len(trials))) / trials
    low, high = np.transpose([interval_of_mean(each, np.array(trials)) for each in drawn])
    assert np.mean((low <= np.mean(rates)) & (np.mean(rates) <= high)) >= 0.945 and np.mean(high - low) < widest


def test_predictions_that_add_nothing_leave_the_real_trials_interval(rng):
    (real,) = draw(rng, LADDER[2:3])
    some = np.where(np.arange(120) % 4, NAN, real)
    for predicted, tried in (real, real), (real * NAN, some), (real * 0, some), (1 - real, some):
        rate, trials = np.nanmean(tried), np.isfinite(tried).sum()
        found = json.loads(json.dumps(asdict(corrected(predicted, tried, TASKS)), allow_nan=False))
        assert list(found.values()) == pytest.approx([rate, *interval(rate, trials), trials])


def test_a_corrected_rate_needs_every_task_and_counts_them_the_same():
    tasks = np.array([0, 0, 0, 1])
    assert corrected(np.ones(4), np.array([1, 1, 1, 0.0]), tasks).rate == 0.5
    assert corrected(np.ones(4), np.array([1, 1, 1, NAN]), tasks) is None
    assert corrected(np.ones(4), np.full(4, NAN), tasks) is None


@pytest.mark.parametrize(
    ("rate", "flattered", "widest"), [(0.5, 0.03, 0.28), (0.5, 0.5, 0.36), (0.02, 0.5, 0.2), (0.98, 1, 0.2)]
)
def test_a_corrected_rate_covers_and_gains_from_a_good_proxy(rng, rate, flattered, widest):
    real = draw(rng, np.full((500, 3), rate))
    predicted = np.maximum(real, rng.random(real.shape) < flattered)
    real[:, np.arange(120) % 4 > 0] = NAN
    found = [corrected(*each, TASKS) for each in zip(predicted, real, strict=True)]
    assert np.mean([each.ci_low <= rate <= each.ci_high for each in found]) >= 0.93
    assert np.mean([each.ci_high - each.ci_low for each in found]) < widest
    assert np.mean([each.rate for each in found]) == pytest.approx(rate, abs=0.015)
