"""Training a small Wan VAE from scratch."""

from collections.abc import Iterable

import numpy as np
import torch
from diffusers import AutoencoderKLWan

from worldeval.models import wan
from worldeval.models.autoencoder import to_pixels
from worldeval.models.muon import Muon

CHANNELS = 8
CROP = 32


def build_vae() -> AutoencoderKLWan:
    """Wan's compression (8 x 8 x 4), with the first halving done by patching, which is far cheaper on a CPU."""
    return AutoencoderKLWan(
        base_dim=16,
        z_dim=CHANNELS,
        dim_mult=[1, 2, 2],
        num_res_blocks=1,
        temperal_downsample=[True, True],
        patch_size=2,
        in_channels=12,
        out_channels=12,
        latents_mean=[0.0] * CHANNELS,
        latents_std=[1.0] * CHANNELS,
    )


def _crops(clips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    _, frames, height, width, _ = clips.shape
    length = min(frames, 9)  # a VAE that has seen only five frames at a time falls apart after the fifth
    crops = []
    for clip in clips[rng.integers(len(clips), size=8)]:
        t, y, x = rng.integers([frames - length + 1, height - CROP + 1, width - CROP + 1])
        crops.append(clip[t : t + length, y : y + CROP, x : x + CROP])
    return np.stack(crops)


def train_vae(clips: np.ndarray, steps: int, progress: Iterable[int], seed: int) -> AutoencoderKLWan:
    """Fit (N, T, H, W, 3) uint8 clips: on crops, which are quick, and for the last fifth on whole clips."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    vae = wan.channels_last(build_vae()).to(wan.device())
    optimiser = Muon(vae, 4e-3, steps)
    for step in progress:
        batch = _crops(clips, rng) if step < 0.8 * steps else clips[rng.integers(len(clips), size=3)]
        pixels = to_pixels(batch).to(vae.device)
        posterior = vae.encode(pixels).latent_dist
        error = vae.decode(posterior.sample()).sample - pixels
        divergence = (posterior.mean.square() + posterior.var - 1 - posterior.logvar).mean() / 2
        optimiser.step(error.square().mean() + 0.02 * error.abs().mean() + 3e-4 * divergence)

    with torch.no_grad():
        latents = vae.encode(to_pixels(clips[rng.integers(len(clips), size=64)]).to(vae.device)).latent_dist.mode()
    mean = latents.mean((0, 2, 3, 4), keepdim=True)
    # One scale for all channels: scaling each alone would blow the idle ones up into noise.
    std = (latents - mean).std().item()
    vae.register_to_config(latents_mean=mean.flatten().tolist(), latents_std=[std] * CHANNELS)
    return vae.eval()
