import numpy as np

from worldeval.models.signals import fit_actions, fit_latents


def test_latents_are_read_by_the_head_of_the_checkpoint_that_they_resemble():
    rng = np.random.default_rng(0)
    heads, centres = rng.normal(size=(2, 6, 2)), 4 * rng.normal(size=(2, 6))

    def clip(checkpoint):
        latents = centres[checkpoint] + rng.normal(size=(12, 6))
        return {"policy2vec": latents, "action": latents @ heads[checkpoint]}

    clips = [[clip(checkpoint) for _ in range(200)] for checkpoint in (0, 1)]
    actions = fit_actions(each["action"] for own in clips for each in own)
    latents = fit_latents(clips, actions)
    for unseen in (clip(0), clip(1)):
        np.testing.assert_allclose(latents.motion(unseen["policy2vec"]), actions.motion(unseen["action"]), atol=0.1)
