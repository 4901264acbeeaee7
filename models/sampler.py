"""Generating one segment of video for each scene of a batch."""

from pathlib import Path

import numpy as np
import torch
from diffusers import FlowMatchEulerDiscreteScheduler

from worldeval.config import GenerateConfig
from worldeval.models import distilled, fp8, wan
from worldeval.models.adapter import WorldModel
from worldeval.models.autoencoder import decode
from worldeval.models.encoders import StartEncoder
from worldeval.models.guide import Signal
from worldeval.models.inputs import noise_like, read_batch

MOST_VIDEOS, MOST_PIXELS = 40, 20_000_000  # in a batch. One of the paper's clips has about as many, and fills a GPU.


def batch_size(frames: int, height: int, width: int) -> int:
    return max(1, min(MOST_VIDEOS, MOST_PIXELS // (frames * height * width)))


def noise_levels(steps: int) -> list[float]:
    """The paper's, before the shift."""
    return np.linspace(1, 0, steps + 1)[:-1].tolist()


class Sampler:
    """Holds no state between calls, so a longer rollout is one call for each of its segments."""

    def __init__(
        self,
        weights: Path,
        precision: str,
        adapter: Path,
        settings: GenerateConfig,
        negative: Path,
        compile: bool | None = None,
    ) -> None:
        """`settings` may be replaced between calls, but its `lora` and `fp8` are read only here."""
        if settings.fp8:
            fp8.require(precision)
        self.vae, transformer = wan.load_vae(weights, precision, compile), wan.load_transformer(weights, precision)
        if settings.lora:
            distilled.merge(transformer, settings.lora)
        self.model = WorldModel.load(transformer, self.vae, adapter)
        if settings.fp8:
            fp8.quantise(transformer)
        wan.compile_blocks(transformer, compile)
        self.settings, self._negative = settings, read_batch([[negative]])["text"]
        self.start_from = StartEncoder(weights, precision, self.vae)

    @torch.no_grad()
    @wan.fastest_attention()
    def __call__(self, scene: dict[str, torch.Tensor], signals: list[Signal], seeds: list[int]) -> np.ndarray:
        """(B, frames, H, W, 3) uint8. Each row's noise comes from its own seed, whatever the batch."""
        settings, guidance = self.settings, self.model.guide(signals, scene)
        latents = noise_like(scene["start"], seeds)
        scheduler = FlowMatchEulerDiscreteScheduler(shift=settings.shift)
        scheduler.set_timesteps(sigmas=noise_levels(settings.steps), device=latents.device)
        for timestep in scheduler.timesteps:
            sigma = timestep.expand(len(latents)) / 1000
            velocity = self.model(latents, sigma, scene, guidance)
            if settings.guidance > 1:  # on the text alone: as in the paper, both branches get the signal
                unguided = self.model(
                    latents, sigma, scene | {"text": self._negative.expand_as(scene["text"])}, guidance
                )
                velocity = unguided + settings.guidance * (velocity - unguided)
            latents = scheduler.step(velocity, timestep, latents).prev_sample
        return decode(self.vae, latents, guidance.pixels)
