"""Training a small Wan VAE from scratch."""

from collections.abc import Iterable

import numpy as np
import torch
from diffusers import AutoencoderKLWan

from worldeval.models import wan
from worldeval.models.autoencoder import to_pixels
from worldeval.models.muon import Muon

CHANNELS = 16
CROP = 32


def build_vae() -> AutoencoderKLWan:
    """Wan's compression (8 x 8 x 4), with the first halving done by patching, which is far cheaper on a CPU."""
    return AutoencoderKLWan(
        base_dim=16,
        z_dim=CHANNELS,
        dim_mult=[1, 3, 3],
        num_res_blocks=1,
        temperal_downsample=[True, True],
        patch_size=2,
        in_channels=12,
        out_channels=12,
        latents_mean=[0.0] * CHANNELS,
        latents_std=[1.0] * CHANNELS,
    )


def _crops(clips: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Mostly of what moves, since a gripper on the thing that it holds is what a policy looks at."""
    _, frames, height, width, _ = clips.shape
    length = min(frames, 9)  # a VAE that has seen only five frames at a time falls apart after the fifth
    crops = []
    for clip in clips[rng.integers(len(clips), size=24)]:
        t, y, x = rng.integers([frames - length + 1, height - CROP + 1, width - CROP + 1])
        crops.append(clip[t : t + length, y : y + CROP, x : x + CROP])
    return np.stack(sorted(crops, key=lambda crop: crop[:, ::2, ::2].std(0).mean())[-8:])


def train_vae(footage: list[np.ndarray], steps: int, progress: Iterable[int], seed: int) -> AutoencoderKLWan:
    """Fit sets of (N, T, H, W, 3) clips in turn: on quick crops, and for the last eighth on whole clips."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    vae = wan.channels_last(build_vae()).to(wan.device())
    vae.quant_conv.bias.data[CHANNELS:] = -5  # with more noise at the start, channels go idle before they find a use
    optimiser = Muon(vae, 4e-3, steps)
    for step in progress:
        clips = footage[step % len(footage)]
        batch = _crops(clips, rng) if step < 0.88 * steps else clips[rng.integers(len(clips), size=2)]
        pixels = to_pixels(batch)
        posterior = vae.encode(pixels).latent_dist
        error = vae.decode(posterior.sample()).sample - pixels
        divergence = (posterior.mean.square() + posterior.var - 1 - posterior.logvar).mean() / 2
        optimiser.step(error.square().mean() + 0.02 * error.abs().mean() + 1e-4 * divergence)

    with torch.no_grad():
        samples = (to_pixels(clips[rng.integers(len(clips), size=64)]) for clips in footage)
        latents = torch.cat([vae.encode(each).latent_dist.mode().movedim(1, -1).flatten(0, 3) for each in samples])
    mean = latents.mean(0)
    # One scale for all channels: scaling each alone would blow the idle ones up into noise.
    std = (latents - mean).std().item()
    vae.register_to_config(latents_mean=mean.tolist(), latents_std=[std] * CHANNELS)
    return vae.eval()
