"""Finding and loading the parts of a Wan image-to-video pipeline, one at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from torch.nn.attention import SDPBackend, sdpa_kernel

from worldeval.models.vae_layers import lean


def device() -> torch.device:
    return (
        torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if torch.cuda.is_available() else torch.device("cpu")
    )


def dtype(precision: str) -> torch.dtype:
    return torch.bfloat16 if precision == "bf16" else torch.float32


def channels_last(vae: AutoencoderKLWan) -> AutoencoderKLWan:
    """The same VAE, with its convolutions in the layout that cuDNN and oneDNN run fastest."""
    for module in vae.modules():
        if isinstance(module, torch.nn.Conv3d | torch.nn.Conv2d):
            module.weight.data = module.weight.data.movedim(1, -1).contiguous().movedim(-1, 1)
    return vae


def contiguous(vae: AutoencoderKLWan) -> AutoencoderKLWan:
    """The same VAE, in the layout that safetensors saves."""
    for parameter in vae.parameters():
        parameter.data = parameter.data.contiguous()
    return vae


def load_vae(folder: Path, precision: str = "fp32", compile: bool | None = False) -> AutoencoderKLWan:
    """Beside a bf16 transformer on a GPU it is in fp16, which has as many digits as that GPU's fp32 convolutions."""
    half = precision == "bf16" and torch.cuda.is_available()
    vae = AutoencoderKLWan.from_pretrained(folder / "vae", torch_dtype=torch.float16 if half else torch.float32)
    return lean(channels_last(vae), half and compile is not False).to(device())


def load_transformer(folder: Path, precision: str) -> WanTransformer3DModel:
    """Tensors go from disk straight to the device, so the host never holds a whole copy."""
    return WanTransformer3DModel.from_pretrained(
        folder / "transformer", torch_dtype=dtype(precision), device_map={"": device()}
    )


def compile_blocks(transformer: WanTransformer3DModel, wanted: bool | None) -> None:
    """None means on a GPU. The blocks are alike, so they share what is compiled, and their keys do not change."""
    if torch.cuda.is_available() if wanted is None else wanted:
        transformer.compile_repeated_blocks()


@contextmanager
def fastest_attention() -> Iterator[None]:
    """Prefer cuDNN's kernel, where it can take the input."""
    order = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with sdpa_kernel(order, set_priority=True):
        yield


def has_image_branch(folder: Path) -> bool:
    return WanTransformer3DModel.load_config(folder / "transformer")["image_dim"] is not None


def velocity(
    transformer: WanTransformer3DModel, noisy: torch.Tensor, sigma: torch.Tensor, scene: dict[str, torch.Tensor]
) -> torch.Tensor:
    """The prediction of noise minus clean latents, at the noise levels `sigma` (B,).

    `scene` holds `start` (the latents of the first frame), `text` and, for a model with that branch, `image`.
    """
    mask = noisy.new_zeros(len(noisy), 4, *noisy.shape[2:])
    mask[:, :, 0] = 1
    kind = transformer.proj_out.weight.dtype
    return transformer(
        torch.cat([noisy, mask, scene["start"]], dim=1).to(kind),
        sigma * 1000,
        scene["text"].to(kind),
        scene["image"].to(kind) if "image" in scene else None,
    ).sample.float()
