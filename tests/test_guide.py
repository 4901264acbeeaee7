import numpy as np
import pytest
import torch

from worldeval.models import signals, sketch_training, wan
from worldeval.models.guide import Guide
from worldeval.models.links import Links
from worldeval.models.points import Points, locate
from worldeval.models.signals import fit_actions, fit_codes, fit_latents
from worldeval.models.sketch import Sketcher


def test_latents_are_read_by_the_head_of_the_checkpoint_that_they_resemble():
    rng = np.random.default_rng(0)
    heads, centres = rng.normal(size=(2, 6, 2)), 4 * rng.normal(size=(2, 6))

    def clip(checkpoint):
        latents = centres[checkpoint] + rng.normal(size=(13, 6))
        return {"policy2vec": latents, "action": latents @ heads[checkpoint]}

    clips = [[clip(checkpoint) for _ in range(200)] for checkpoint in (0, 1)]
    actions = fit_actions(each["action"] for own in clips for each in own)
    latents = fit_latents(clips, actions)
    for unseen in (clip(0), clip(1)):
        np.testing.assert_allclose(latents.motion(unseen["policy2vec"]), actions.motion(unseen["action"]), atol=0.1)


@pytest.mark.parametrize("kind", ["onehot", "vqvae"])
def test_codes_are_discrete_and_keep_the_motion_after_saving(kind, tmp_path):
    torch.manual_seed(0)
    clips = list(np.random.default_rng(0).uniform(3, 5, (200, 13, 3)))
    actions = fit_actions(clips)
    signals.save({kind: fit_codes(kind, clips, actions)}, tmp_path)
    codes = signals.load(tmp_path)[kind]
    assert np.array_equal(codes.standard(clips[0]), codes.standard(clips[0] + 1e-6))
    assert 0.01 < np.abs(codes.motion(clips[0]) - actions.motion(clips[0])).mean() < 0.2


def test_latents_of_another_kind_are_known_by_their_directions_or_by_their_actions():
    rng = np.random.default_rng(0)
    body, other = rng.normal(size=(2, 3, 16))

    def clips(mixing, turned=False):
        motions = rng.normal(size=(40, 13, 3))
        return [{"policy2vec": each @ mixing, "action": -each if turned else each} for each in motions]

    latents = fit_latents([taught := clips(body)], fit_actions(each["action"] for each in taught))
    assert latents.objection(clips(body), True) is None
    assert "variance" in latents.objection(clips(other), False)
    assert "from its actions" in latents.objection(clips(body, turned=True), True)
    assert "width 8" in latents.objection(clips(body[:, :8]), True)


def test_points_find_both_arms_from_where_the_picture_changes():
    torch.manual_seed(0)
    motion = torch.rand(600, 2, 5) * 2 - 1
    arms = 0.8 * motion[..., [4, 0, 1, 3]].unflatten(2, (2, 2))  # the third number moves nothing
    change = torch.zeros(600, 16, 16)
    column, row = ((arms.flatten(1, 2) + 1) * 8).long().unbind(-1)
    change[torch.arange(600)[:, None], row, column] = 1
    found = locate(motion, change, 1)(motion)
    assert min((found - each).abs().max() for each in (arms, arms.flip(2))) < 0.05


def test_an_arm_runs_from_the_nearest_edge_of_its_own_camera_to_its_point():
    points = Points(1, 2)
    points.line.bias.data = torch.tensor([-1.5, 0, -0.5, 0.1, 1, -0.4, 1, 0.5])
    links = Links(points, 1)
    torch.testing.assert_close(links.bases.data, torch.tensor([[-2, 0], [0, 0.2], [1, -1], [1, 1]]))
    links.ink.weight.data = torch.eye(8)[1:2]  # nearness to the arms of the drawn frame
    ends = links.bases.detach().repeat(1, 2, 1, 1)
    ends[0, 1, 0] = torch.tensor([-1.5, -0.5])
    near = links(ends, 16, 32, np.s_[:, :])[0, ..., 0] > 0.9
    assert near.nonzero().tolist() == [[4, 3], [5, 2], [6, 1], [7, 0]]


@pytest.mark.parametrize("linked", [False, True])
def test_a_saved_sketcher_draws_what_it_did_before(linked, tmp_path):
    sketcher = Sketcher(Points(2, 1), 8, 8, linked).to(wan.device())
    Guide({"action": fit_actions(np.eye(2)[None])}, sketcher).save(tmp_path)
    given = [each.to(wan.device()) for each in (torch.randn(3, 5, 2), torch.randint(256, (3, 16, 16, 3)))]
    assert torch.equal(Guide.load(tmp_path, None).sketcher.video(*given), sketcher.video(*given))


def test_a_clip_that_goes_on_from_the_sketchers_own_frame_still_ends_where_it_did():
    def counting(motion, first, times):
        return first[:, None] + times[..., None] / 10

    motion = torch.arange(9.0).expand(200, 9)[..., None]
    rest, drawn, times = sketch_training._resumed(counting, motion, torch.zeros(200, 1))
    torch.testing.assert_close(rest[:, 0], 10 * drawn)
    assert set(rest[:, 0, 0].tolist()) == set(range(1, 8)) and (rest[torch.arange(200), times] == 8).all()
