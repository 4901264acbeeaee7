"""What must hold for any input, tried on seeded random ones."""

import csv
import random
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from worldeval.errors import WorldEvalError
from worldeval.stats import agreement, paired, tables
from worldeval.stats.scores import rate

pytestmark = pytest.mark.parametrize("seed", range(25))


def test_agreement_ignores_order_and_scale_and_is_perfect_with_itself(seed):
    rng = np.random.default_rng(seed)
    real, proxy = rng.permutation(np.linspace(0, 1, 30))[:8], rng.integers(0, 6, 8) / 5

    def figures(real, proxy):
        return vars(agreement.compare(("task", *each) for each in zip(real, proxy, strict=True)).mean)

    found, order, scaled = figures(real, proxy), rng.permutation(8), figures(real, proxy / 2 + 0.1)
    assert figures(real[order], proxy[order]) == pytest.approx(found)
    assert scaled | {"mae": found["mae"]} == pytest.approx(found)
    assert figures(real, real) == pytest.approx({"pearson": 1, "mmrv": 0, "mae": 0})
    assert 0 <= found["mmrv"] <= np.ptp(real) + 1e-9 and 0 <= agreement.regret(real, proxy) <= np.ptp(real) + 1e-9


def test_a_rate_lies_in_its_interval_and_an_unscored_rollout_moves_neither(seed):
    outcomes = random.Random(seed).choices(["success", "failure"], [seed, 5], k=1 + 7 * seed)
    mean, low, high = found = rate(outcomes)
    assert 0 <= low <= mean <= high <= 1 and rate([*outcomes, "unscored"]) == found
    _, wider_low, wider_high = rate([*outcomes, "unscored"], decayed=1)
    assert wider_low <= low and wider_high >= high - 1e-12
    _, more_low, more_high = rate(outcomes * 4)
    assert more_high - more_low < high - low


def test_a_comparison_is_symmetric_and_ignores_the_order_of_scenes(seed):
    rng = np.random.default_rng(seed)
    tasks, order = np.repeat([0, 1, 2], counts := rng.integers(8, 30, 3)), rng.permutation(counts.sum())
    outcomes = (rng.random((2, len(tasks))) < rng.random((2, 1))).astype(float)
    outcomes[rng.random(outcomes.shape) < 0.1] = np.nan
    (pair,), (swapped,) = paired.pairs(outcomes, tasks), paired.pairs(outcomes[::-1, order], tasks[order])
    mirrored = -swapped.difference, -swapped.ci_high, -swapped.ci_low, swapped.p_value
    assert (pair.difference, pair.ci_low, pair.ci_high, pair.p_value) == pytest.approx(mirrored)
    assert not (pair.different and pair.ci_low <= 0 <= pair.ci_high)
    assert paired.pairs(outcomes[[0, 1, 0]], tasks)[0].p_value >= pair.p_value


def saved(rng, path):
    """A table of trials in some spreadsheet's style, and its successes and trials by task."""
    names = ["cup", "stack, then lift", 'the "red" one', "放置", "a;b", "=1+1"]
    trials = [(rng.choice(names), rng.random() < 0.6) for _ in range(rng.randint(1, 40))]
    words, columns = rng.choice([("0", "1"), ("FALSE", "TRUE"), ("no", "Yes")]), rng.sample(range(3), 3)
    rows = [("Task", "policy", " Success"), *((task, "act", words[won]) for task, won in trials)]
    style = {"delimiter": rng.choice(",;\t"), "lineterminator": rng.choice(["\n", "\r\n"]), "quoting": rng.randrange(2)}
    with path.open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
        csv.writer(file, **style).writerows([row[each] for each in columns] for row in rows)
    return Counter(task for task, won in trials if won), Counter(task for task, _ in trials)


def test_a_table_in_any_style_reads_back(seed, tmp_path):
    won, tried = saved(random.Random(seed), path := tmp_path / "real.csv")
    found = {each.task: (each.successes, each.trials) for each in tables.read(path).values()}
    assert found == {task: (won[task], count) for task, count in tried.items()}


def test_a_mangled_table_gives_rates_or_a_message(seed, tmp_path):
    saved(rng := random.Random(seed), path := tmp_path / "real.csv")
    clean = path.read_bytes()
    for _ in range(40):
        place = rng.randrange(len(clean))
        path.write_bytes(
            clean[:place] + rng.choice([b"", b'"', b"\0", b"\xff", b",", b"\n", b"9"]) + clean[place + 1 :]
        )
        with suppress(WorldEvalError):
            assert all(0 <= each.rate <= 1 for each in tables.read(path).values())
