"""Generating one segment of video for each scene of a batch."""

from pathlib import Path

import numpy as np
import torch
from diffusers import FlowMatchEulerDiscreteScheduler

from worldeval.config import GenerateConfig
from worldeval.errors import WorldEvalError
from worldeval.models import wan
from worldeval.models.adapter import WorldModel
from worldeval.models.autoencoder import decode
from worldeval.models.encoders import StartEncoder
from worldeval.models.guide import Signal
from worldeval.models.inputs import noise_like, read_batch


class Sampler:
    """Holds no state between calls, so a longer rollout is one call for each of its segments."""

    def __init__(self, weights: Path, precision: str, adapter: Path, settings: GenerateConfig, negative: Path) -> None:
        self.vae = wan.load_vae(weights)
        self.model = WorldModel.load(wan.load_transformer(weights, precision), self.vae, adapter)
        self.settings, self._negative = settings, read_batch([[negative]])["text"]
        self.start_from = StartEncoder(weights, precision, self.vae)

    @torch.no_grad()
    def __call__(self, scene: dict[str, torch.Tensor], signals: list[Signal], seeds: list[int]) -> np.ndarray:
        """(B, frames, H, W, 3) uint8. Each row's noise comes from its own seed, whatever the batch."""
        settings, guidance = self.settings, self.model.guide(signals, scene)
        latents = noise_like(scene["start"], seeds)
        scheduler = FlowMatchEulerDiscreteScheduler(shift=settings.shift)
        scheduler.set_timesteps(sigmas=np.linspace(1, 0, settings.steps + 1)[:-1].tolist(), device=latents.device)
        for timestep in scheduler.timesteps:
            sigma = timestep.expand(len(latents)) / 1000
            velocity = self.model(latents, sigma, scene, guidance)
            if settings.guidance > 1:  # on the text alone: as in the paper, both branches get the signal
                unguided = self.model(
                    latents, sigma, scene | {"text": self._negative.expand_as(scene["text"])}, guidance
                )
                velocity = unguided + settings.guidance * (velocity - unguided)
            latents = scheduler.step(velocity, timestep, latents).prev_sample
        if not latents.isfinite().all():
            raise WorldEvalError("The world model gave values that are not finite. Set model.precision to fp32.")
        return decode(self.vae, latents, guidance.pixels)
