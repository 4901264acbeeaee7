import csv

import numpy as np
import pytest
from recordings import episodes
from scipy.ndimage import gaussian_filter

from worldeval import video
from worldeval.config import ClipConfig
from worldeval.datasets.clips import Cutter
from worldeval.judges import decay
from worldeval.stats.agreement import Agreement
from worldeval.stats.scores import Score, ranking, rate
from worldeval.stats.trust import assess

CAMERAS = ("exterior_1", "wrist")


@pytest.fixture(scope="module")
def footage(shared):
    found = episodes(shared / "samples/droid_lerobot_v3")[13:]
    cutter = Cutter.fitting(ClipConfig(cameras=CAMERAS, height=96, width=160), found, 1)
    clips = [cutter.glimpses(each, 8) for each in found]
    return decay.limits([decay.changes(each, 2) for each in clips[3:]]), clips[:3]


@pytest.mark.parametrize(
    ("spoil", "sign"),
    [
        (lambda view: view, None),
        (lambda view: gaussian_filter(view, (3, 3, 0)), "exterior_1 blurred"),
        (lambda view: view + np.random.default_rng(0).normal(0, 25, view.shape), "exterior_1 broke up"),
        (lambda view: view + np.array([0, 70, 0]), "exterior_1 drifted in colour"),
    ],
)
def test_decay_is_found_in_real_footage_of_rooms_that_did_not_set_the_limits(footage, spoil, sign):
    limits, clips = footage
    for clip in map(np.copy, clips):
        clip[-1, :, :160] = spoil(clip[-1, :, :160].astype(float)).clip(0, 255)
        assert decay.sign(decay.changes(clip, 2), limits, CAMERAS) == (sign and f"The picture decayed: {sign}.")


def test_the_papers_generated_clips_have_not_decayed(shared):
    folder, changes = shared / "samples/paper_rollouts", {"real": [], "generated": []}
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        changes[row["kind"]].append(decay.changes(video.read(folder / row["path"])[::16, ::2, ::2], 1))
    limits = decay.limits(changes["real"])
    assert [decay.sign(each, limits, ("top",)) for each in changes["generated"]] == [None] * 21


def scored(name, successes, failures, decayed):
    outcomes = ["success"] * successes + ["failure"] * failures + ["unscored"] * decayed
    return Score(
        "act", name, "pick", len(outcomes), decayed, *rate(outcomes, decayed), None, False, None, None, decayed
    )


def doubts(*scores):
    return [each for each in assess(scores, Agreement(None, None, None), [], None).reasons if "decayed" in each]


def test_decay_never_raises_a_rank_and_casts_doubt_only_where_it_could_hide_the_best():
    good, bad, hidden = scored("good", 32, 8, 0), scored("bad", 4, 16, 20), scored("hidden", 10, 0, 30)
    assert [each.checkpoint for each in ranking([hidden, bad, good])] == ["good", "hidden", "bad"]
    assert (hidden.success_rate, hidden.ci_high) == (0.25, 1)
    assert not doubts(good, bad) and "act/hidden" in doubts(good, hidden)[0]
