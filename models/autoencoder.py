"""Between pixels and the latents that Wan's transformer works on."""

import numpy as np
import torch
from diffusers import AutoencoderKLWan

from worldeval.errors import WorldEvalError
from worldeval.models import wan


def to_pixels(clips: np.ndarray) -> torch.Tensor:
    """(B, T, H, W, 3) uint8 to (B, 3, T, H, W) in [-1, 1]."""
    return torch.from_numpy(clips).to(wan.device()).permute(0, 4, 1, 2, 3) / 127.5 - 1


def _statistics(vae: AutoencoderKLWan) -> torch.Tensor:
    return torch.tensor([vae.config.latents_mean, vae.config.latents_std], device=vae.device)[..., None, None, None]


@torch.no_grad()
def encode_pixels(vae: AutoencoderKLWan, pixels: torch.Tensor) -> torch.Tensor:
    mean, std = _statistics(vae)
    return (vae.encode(pixels.to(vae.dtype)).latent_dist.mode() - mean) / std


def encode_clips(vae: AutoencoderKLWan, clips: np.ndarray) -> torch.Tensor:
    """(B, T, H, W, 3) uint8 to normalised latents (B, C, 1 + T // 4, h, w)."""
    return encode_pixels(vae, to_pixels(clips))


def encode_starts(vae: AutoencoderKLWan, images: np.ndarray, frames: int) -> torch.Tensor:
    """The condition for clips that start at `images` (B, H, W, 3): each image followed by zero pixels."""
    return encode_pixels(vae, torch.nn.functional.pad(to_pixels(images[:, None]), (0, 0, 0, 0, 0, frames - 1)))


def _with_detail(pixels: torch.Tensor, sketch: torch.Tensor) -> torch.Tensor:
    """Where Wan drew what the sketch shows, take the sketch's fine detail.

    In a small picture the VAE blurs marks as large as a gripper's tip, and a policy then misreads whether it holds on.
    """
    extra = sketch - pixels
    down, across = (
        (torch.arange(size)[:, None] - torch.arange(size)).abs().le(4).to(extra) for size in extra.shape[3:]
    )
    coarse = (down / down.sum(1, keepdim=True)) @ extra @ (across / across.sum(0))
    agreement = (2 - 5 * coarse.abs().amax(1, keepdim=True)).clamp(0, 1) * sketch.flatten(1).any(1).view(-1, 1, 1, 1, 1)
    return (pixels + agreement * (extra - coarse)).clamp(-1, 1)


@torch.no_grad()
def decode(vae: AutoencoderKLWan, latents: torch.Tensor, sketch: torch.Tensor | None = None) -> np.ndarray:
    """Normalised latents to (B, T, H, W, 3) uint8."""
    mean, std = _statistics(vae)
    pixels = vae.decode((latents * std + mean).to(vae.dtype)).sample.float()
    if sketch is not None:
        pixels = _with_detail(pixels, sketch)
    if not pixels.sum().isfinite():  # it would be written as black, and count against the policy
        raise WorldEvalError(
            "The world model drew values that are not finite. Unset generate.lora and fp8, or use fp32."
        )
    return ((pixels + 1) * 127.5).round().to(torch.uint8).permute(0, 2, 3, 4, 1).contiguous().cpu().numpy()
