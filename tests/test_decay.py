import csv

import numpy as np
import pytest
from PIL import Image
from recordings import episodes
from scipy.ndimage import gaussian_filter

from worldeval import video
from worldeval.config import ClipConfig
from worldeval.datasets.clips import Cutter
from worldeval.judges import decay
from worldeval.stats.scores import Score, ranking, rate
from worldeval.stats.trust import of_scores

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


def test_none_of_the_papers_clips_has_collapsed_or_frozen_until_it_is_made_to(shared):
    folder, changes = shared / "samples/paper_rollouts", {"real": [], "generated": []}
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        clip = video.read(folder / row["path"])[::8, ::2, ::2]
        changes[row["kind"]].append(decay.changes(clip, 1))
    limits, everything = decay.limits(changes["real"]), changes["real"] + changes["generated"]
    assert [decay.sign(each, limits, ("top",)) for each in everything] == [None] * 40

    mosaic, tiles = clip.copy(), np.random.default_rng(0).integers(256, size=(30, 30, 3), dtype=np.uint8)
    mosaic[-1] = np.array(Image.fromarray(tiles).resize(clip.shape[2:0:-1], Image.Resampling.NEAREST))
    assert decay.sign(decay.changes(mosaic, 1), limits, ("top",))
    stuck = decay.changes(clip[:1] + np.random.default_rng(0).normal(0, 3, clip.shape), 1)
    assert decay.is_frozen([*everything, stuck], np.array(changes["real"])).tolist() == [False] * 40 + [True]


def scored(name, successes, failures, decayed):
    outcomes = ["success"] * successes + ["failure"] * failures + ["unscored"] * decayed
    return Score(
        "act", name, "pick", len(outcomes), decayed, *rate(outcomes, decayed), None, False, None, None, decayed
    )


def doubts(*scores):
    return [each for each in of_scores(scores, []) if "decayed" in each]


def test_decay_never_raises_a_rank_and_casts_doubt_only_where_it_could_hide_the_best():
    good, bad, hidden = scored("good", 32, 8, 0), scored("bad", 4, 16, 20), scored("hidden", 10, 0, 30)
    assert [each.checkpoint for each in ranking([hidden, bad, good])] == ["good", "hidden", "bad"]
    assert (hidden.success_rate, hidden.ci_high) == (0.25, 1)
    assert not doubts(good, bad) and "act/hidden" in doubts(good, hidden)[0]
