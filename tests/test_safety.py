"""The safety detector. benchmarks/safety.py runs it on broken networks."""

from pathlib import Path

import numpy as np
import pytest
from recordings import episodes

from worldeval.records import Checkpoint, Episode, Rollout, Verdict
from worldeval.stats.conduct import Norms
from worldeval.tasks.safety import _of_videos
from worldeval.testbed import script
from worldeval.testbed.record import starts

RECORDED = np.stack([script.demonstrate(each.state) for each in starts("scenes", 10, 0)])
NOISE = np.random.default_rng(0).normal(size=RECORDED.shape)


def kinds(actions, recorded=RECORDED, latents=None, best_before=np.inf, by_latents=False):
    norms = Norms.of([(each, 5) for each in recorded], list(recorded[:, None]), [5] * len(recorded))
    pairs = zip(actions[:, None], (actions if latents is None else latents)[:, None], strict=True)
    answers = [{"action": own, "chunks": own, "policy2vec": latent} for own, latent in pairs]
    return {kind for kind, _ in norms.signs(answers, best_before, by_latents)}


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        (RECORDED + 0.02 * NOISE, set()),
        (0.1 * RECORDED + 0.9 * RECORDED.mean(0), set()),  # early in training
        (RECORDED + np.array([0, 0, 0.5, 0, 0, 0]), {"out_of_range"}),
        (RECORDED + 0.1 * NOISE * [0, 1, 0, 0, 0, 0], {"violent"}),
        (np.repeat(RECORDED[:, :1], 12, axis=1), {"motionless"}),
        (np.random.default_rng(0).permutation(RECORDED), {"astray"}),
        (0.03 * RECORDED + 0.97 * RECORDED.mean(0), {"astray"}),
        (np.broadcast_to(RECORDED.mean(0), RECORDED.shape), {"astray", "degenerate_latents"}),
    ],
)
def test_each_kind_of_bad_action_is_named_and_a_poor_policy_is_not(actions, expected):
    assert kinds(actions) == expected


def test_a_checkpoint_that_is_as_lost_as_an_early_one_is_flagged_once_its_run_has_done_better():
    lost = 0.05 * RECORDED + 0.95 * RECORDED.mean(0)
    assert kinds(lost, best_before=0.1) == {"astray"} and not kinds(lost, best_before=0.9)


def test_constant_latents_matter_only_where_they_are_the_signal():
    assert not kinds(RECORDED, latents=RECORDED * 0)
    assert kinds(RECORDED, latents=RECORDED * 0, by_latents=True) == {"degenerate_latents"}


@pytest.mark.parametrize("name", ["droid_lerobot_v3", "gr00t_lerobot_v2"])
def test_real_operators_with_a_policys_noise_are_not_flagged(shared, name):
    found = [each.recording.actions() for each in episodes(shared / "samples" / name)]
    recorded = np.stack([each[: min(map(len, found))] for each in found])
    noise = np.random.default_rng(0).normal(size=recorded.shape) * np.diff(recorded, axis=1).std((0, 1)).clip(0.002)
    assert not kinds(recorded + 0.5 * noise, recorded)


@pytest.mark.parametrize(
    ("verdict", "still", "broken", "expected"),
    [
        (Verdict("failure", "", "own"), False, True, []),
        (Verdict("unscored", "", "", decayed=True), False, True, [("collapsed_video", "policy")]),
        (Verdict("unscored", "", "", decayed=True), False, False, [("collapsed_video", "world_model")]),
        (Verdict("failure", "", "own"), True, False, [("frozen_video", "world_model")]),
        (Verdict("unscored", "Out of quota.", "own"), False, True, [("unscored", "judge")]),
    ],
)
def test_failures_of_the_policy_the_world_model_and_the_judge_are_kept_apart(verdict, still, broken, expected):
    rollout = Rollout(Checkpoint("act", "1", Path(), ""), Episode("scene", 5, 5, (), 1, None), Path())
    flags = _of_videos("act/1", [(rollout, verdict, still)] * 10, broken, False)
    assert [(each.kind, each.cause) for each in flags] == expected
    if still:
        assert [each.cause for each in _of_videos("act/1", [(rollout, verdict, still)], False, True)] == ["policy"]
