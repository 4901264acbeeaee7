import csv
import json

import numpy as np
import pytest
from cleanfid.fid import fid_from_feats
from scipy import linalg

from worldeval.config import ScoreConfig
from worldeval.stats import agreement, frechet
from worldeval.stats.scores import Score, ranking, rate


@pytest.fixture
def correlate(cli, shared):
    def run(name):
        tables = (shared / f"tables/{name}_{side}.csv" for side in ("real", "proxy"))
        return json.loads(cli("correlate", *tables, "--json", check=True).stdout)

    return run


def test_correlate_reproduces_simpler(correlate, shared):
    found = correlate("simpler")
    expected = list(csv.DictReader((shared / "tables/simpler_expected.csv").read_text().splitlines()))
    assert found["tasks"].keys() == {row["task"] for row in expected}
    for row in expected:
        for name in ("pearson", "mmrv"):
            assert found["tasks"][row["task"]][name] == pytest.approx(float(row[name]), abs=1e-5)
    assert (round(found["mean"]["pearson"], 4), round(found["mean"]["mmrv"], 4)) == (0.8825, 0.0419)


def test_correlate_reproduces_dreamdojo_and_worldgym(correlate):
    mean = correlate("dreamdojo")["mean"]
    assert (round(mean["pearson"], 3), round(mean["mmrv"], 3)) == (0.995, 0.003)
    assert round(correlate("worldgym")["pooled"]["pearson"], 2) == 0.78


def test_a_constant_proxy_has_no_correlation_and_spoils_the_mean():
    flat = [("flat", real, 0.5) for real in (0.1, 0.2, 0.9)]
    found = agreement.compare([*flat, ("good", 0.1, 0.2), ("good", 0.8, 0.9)])
    assert vars(found.tasks["flat"]) == {"pearson": None, "mmrv": pytest.approx(0.3), "mae": pytest.approx(1.1 / 3)}
    assert found.mean.pearson is None


def test_unscored_is_not_a_failure():
    assert rate(["success"] * 8 + ["failure"] * 2 + ["unscored"] * 5) == pytest.approx((0.8, 0.4595, 0.9696), abs=1e-4)
    assert rate(["unscored"]) == (None, None, None)


def test_ties_share_a_rank_and_a_missing_task_gives_none():
    rates = {"a": (0.1, 0.7), "b": (1.0, None), "c": (0.5, 0.3), "d": (0.9, 0.9)}
    scores = [
        Score("act", name, str(task), 10, 0, each, 0, 1, None, False, None)
        for name, own in rates.items()
        for task, each in enumerate(own)
    ]
    assert [(each.checkpoint, each.rank) for each in ranking(scores)] == [("d", 1), ("a", 2), ("c", 2), ("b", None)]
    assert ranking(scores)[-1].ci_low is ranking(scores)[-1].ci_high is None


@pytest.mark.parametrize("tasks", [1, 3])
def test_equal_tasks_give_a_checkpoint_the_interval_of_all_its_trials_with_their_decay(tasks):
    outcomes = ["success"] * 8 + ["failure"] * 5 + ["unscored"] * 7
    scores = [Score("act", "a", str(n), 20, 7, *rate(outcomes, 4), None, False, None, None, 4) for n in range(tasks)]
    (found,) = ranking(scores)
    assert (found.success_rate, found.ci_low, found.ci_high) == pytest.approx(rate(outcomes * tasks, 4 * tasks))


def test_the_frechet_distance_is_clean_fids(monkeypatch):
    root = linalg.sqrtm  # clean-fid calls it as before SciPy 1.18
    monkeypatch.setattr(linalg, "sqrtm", lambda matrix, disp: (root(matrix), None))
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(60, 16)), rng.normal(0.3, 2, size=(50, 16))
    assert frechet.distance(first, second) == pytest.approx(fid_from_feats(first, second), rel=1e-6)


def test_resnet_features_tell_footage_from_noise(droid):
    from recordings import episodes

    try:
        features = frechet.ResNet18(ScoreConfig())
    except OSError:
        pytest.skip("the ResNet's weights cannot be downloaded")
    episode = episodes(droid)[0]
    frames = episode.recording.images(episode.cameras[0], list(range(16)))
    even, odd = features(frames[::2]), features(frames[1::2])
    noise = features(np.random.default_rng(0).integers(256, size=frames[::2].shape, dtype=np.uint8))
    assert features.name != "fid" and frechet.distance(even, odd) < frechet.distance(even, noise) / 5
