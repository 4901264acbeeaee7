"""Classes and functions such as users write, which the tests' configs name as `own:name`."""

import os
import time

import numpy as np


class Colours:
    name = "frechet_colours"

    def __init__(self, config):
        pass

    def __call__(self, frames):
        return frames.mean((1, 2))


class Echo:
    """A policy whose actions are what it was shown. Its checkpoint's name may ask for a fault."""

    cameras = ("top",)
    horizon = 4

    def __init__(self, checkpoint, history=1):
        self.fault, self.history = checkpoint.name, history
        print("a policy may print")

    def act(self, images, states, instructions, seeds):
        if self.fault == "raises":
            raise RuntimeError("out of memory")
        if self.fault == "dies":
            os._exit(1)
        time.sleep(600 * (self.fault == "hangs"))
        corner = images["top"].reshape(len(seeds), -1)[:, 0]  # of the oldest frame
        seen = np.stack([corner, seeds], axis=1) * (np.nan if self.fault == "nan" else 1)
        chunk = np.repeat(seen[:, None], 2 if self.fault == "short" else 6, axis=1)
        return chunk[..., : 1 if self.fault == "narrow" else 2], chunk


class Steady(Echo):
    """Holds the state, unless its checkpoint's name asks for a fault."""

    def act(self, images, states, instructions, seeds):
        chunk = super().act(images, states, instructions, seeds)[0]
        actions = np.broadcast_to(states[:, None, : chunk.shape[2]], chunk.shape) * (
            57 if self.fault == "degrees" else 1
        )
        return actions, actions


def load(checkpoint):
    import torch

    model = torch.nn.ModuleDict({"body": torch.nn.Linear(2, 12), "head": torch.nn.Linear(3, 2)})
    model.load_state_dict(torch.load(checkpoint), strict=False)

    def predict(images, state, instruction):
        for _ in range(2):
            chunk = model["head"](model["body"](torch.from_numpy(state)).view(4, 3) + torch.randn(4, 3))
        return chunk

    return model, predict


class Yellow:
    """A judge of Strike Block, whose block turns yellow."""

    identity = None

    def __init__(self, config, brief):
        pass

    def says_yes(self, path):
        from worldeval import video

        return (np.abs(video.read(path)[-1] - np.array([252, 208, 20])).max(-1) < 40).sum() > 20

    def __call__(self, questions):
        from worldeval.records import Verdict

        return (Verdict("success" if self.says_yes(each.video) else "failure", "", "own") for each in questions)


class Yes(Yellow):
    def says_yes(self, path):
        return True


class Coin(Yellow):
    def says_yes(self, path):
        return int(path.stem, 16) % 2
