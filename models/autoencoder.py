"""Between pixels and the latents that Wan's transformer works on."""

import numpy as np
import torch
from diffusers import AutoencoderKLWan


def to_pixels(clips: np.ndarray) -> torch.Tensor:
    """(B, T, H, W, 3) uint8 to (B, 3, T, H, W) in [-1, 1]."""
    return torch.from_numpy(clips).permute(0, 4, 1, 2, 3) / 127.5 - 1


def _statistics(vae: AutoencoderKLWan) -> torch.Tensor:
    return torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=vae.device)[..., None, None, None]


@torch.no_grad()
def _encode(vae: AutoencoderKLWan, pixels: torch.Tensor) -> torch.Tensor:
    mean, std = _statistics(vae)
    return (vae.encode(pixels.to(vae.device)).latent_dist.mode() - mean) / std


def encode_clips(vae: AutoencoderKLWan, clips: np.ndarray) -> torch.Tensor:
    """(B, T, H, W, 3) uint8 to normalised latents (B, C, 1 + T // 4, h, w)."""
    return _encode(vae, to_pixels(clips))


def encode_starts(vae: AutoencoderKLWan, images: np.ndarray, frames: int) -> torch.Tensor:
    """The condition for clips that start at `images` (B, H, W, 3): each image followed by zero pixels."""
    return _encode(vae, torch.nn.functional.pad(to_pixels(images[:, None]), (0, 0, 0, 0, 0, frames - 1)))


@torch.no_grad()
def decode(vae: AutoencoderKLWan, latents: torch.Tensor) -> np.ndarray:
    """Normalised latents to (B, T, H, W, 3) uint8."""
    mean, std = _statistics(vae)
    pixels = vae.decode(latents * std + mean).sample
    return ((pixels + 1) * 127.5).round().to(torch.uint8).permute(0, 2, 3, 4, 1).contiguous().cpu().numpy()
