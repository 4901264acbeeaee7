import numpy as np
import torch

from worldeval.models.points import locate
from worldeval.models.signals import fit_actions, fit_latents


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


def test_points_find_both_arms_from_where_the_picture_changes():
    torch.manual_seed(0)
    motion = torch.rand(600, 2, 5) * 2 - 1
    arms = 0.8 * motion[..., [4, 0, 1, 3]].unflatten(2, (2, 2))  # the third number moves nothing
    change = torch.zeros(600, 16, 16)
    column, row = ((arms.flatten(1, 2) + 1) * 8).long().unbind(-1)
    change[torch.arange(600)[:, None], row, column] = 1
    found = locate(motion, change, 1)(motion)
    assert min((found - each).abs().max() for each in (arms, arms.flip(2))) < 0.05
