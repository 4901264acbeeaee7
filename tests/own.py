"""Classes such as users write, which the tests' configs name as `own:Class`."""

import os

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

    def __init__(self, checkpoint):
        self.fault = checkpoint.name
        print("a policy may print")

    def act(self, images, states, instructions, seeds):
        if self.fault == "raises":
            raise RuntimeError("out of memory")
        if self.fault == "dies":
            os._exit(1)
        seen = np.stack([images["top"][:, 0, 0, 0], seeds], axis=1) * (np.nan if self.fault == "nan" else 1)
        chunk = np.repeat(seen[:, None], 2 if self.fault == "short" else 6, axis=1)
        return chunk[..., : 1 if self.fault == "narrow" else 2], chunk
