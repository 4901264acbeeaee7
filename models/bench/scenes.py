"""The random inputs that all contenders share."""

from pathlib import Path

import numpy as np
import torch
from diffusers import WanTransformer3DModel

from worldeval.config import TrainConfig
from worldeval.models import wan
from worldeval.models.bench.shapes import Shape, weights
from worldeval.models.guide import Guide
from worldeval.models.points import Points
from worldeval.models.signals import fit_actions
from worldeval.models.sketch import Sketcher, thumbnails

ACTION_WIDTH = 14


class Scenes:
    def __init__(self, shape: Shape, scratch: Path) -> None:
        torch.manual_seed(0)
        self.shape, self.scratch, self.weights = shape, scratch, weights(shape, scratch)
        self.config = WanTransformer3DModel.load_config(self.weights / "transformer")
        self.train = TrainConfig(**shape.train, ranks=1)
        rng, count = np.random.default_rng(0), max(shape.batch_size, self.train.batch_size)
        self.images = rng.integers(256, size=(count, shape.side, shape.side, 3), dtype=np.uint8)
        self.actions = rng.normal(size=(count, shape.frames, ACTION_WIDTH))
        texts = torch.randn(2, 1, shape.text_tokens, self.config["text_dim"])
        self.text, self.negative = texts.to(wan.device(), wan.dtype(shape.precision))
        self.latents = self.config["out_channels"], 1 + shape.frames // 4, shape.side // 8, shape.side // 8

    def guide(self, wiring: str) -> Guide:
        cells = thumbnails(self.images).shape[1] // 2
        sketcher = Sketcher(Points(ACTION_WIDTH, 1), cells, cells) if wiring == "frames" else None
        return Guide({"action": fit_actions(self.actions)}, sketcher)
