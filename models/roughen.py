"""Imperfect first frames. In a chain, a clip starts from a drawn frame, so training must show it flaws to mend."""

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from torch.nn import functional

from worldeval.models.autoencoder import decode, encode_clips
from worldeval.models.inputs import noise_like


def roughened(vae: AutoencoderKLWan, images: np.ndarray, seeds: list[int]) -> np.ndarray:
    """(B, H, W, 3) uint8, through the VAE with noise on the way, and then blurred and blotched by a random amount."""
    noise, blur, blotch = torch.tensor(np.array([np.random.default_rng(each).random(3) for each in seeds], "f4")).T
    latents = encode_clips(vae, images[:, None])
    latents += noise_like(latents, seeds) * (0.2 * noise).to(latents).view(-1, 1, 1, 1, 1)
    pixels = torch.from_numpy(decode(vae, latents)[:, 0]).permute(0, 3, 1, 2).float()
    size = pixels.shape[2:]
    coarse = functional.avg_pool2d(pixels, 4)
    blotches = functional.interpolate(noise_like(coarse, seeds), size, mode="bilinear")
    soft = functional.interpolate(functional.avg_pool2d(pixels, 2), size, mode="bilinear")
    pixels = torch.lerp(pixels, soft, 0.6 * blur.view(-1, 1, 1, 1) ** 2) + 3 * blotch.view(-1, 1, 1, 1) * blotches
    return pixels.round().clamp(0, 255).byte().permute(0, 2, 3, 1).contiguous().numpy()
