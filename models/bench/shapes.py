"""The models that can be timed, and what each is expected to reach."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from transformers import CLIPImageProcessor, CLIPVisionConfig, CLIPVisionModel

from worldeval.errors import WorldEvalError
from worldeval.models import wan
from worldeval.models.sampler import batch_size
from worldeval.models.weights import MINI
from worldeval.presets import PRESETS

DISK = 37e9  # bytes, for the 14B's random weights


@dataclass(frozen=True)
class Shape:
    frames: int
    side: int  # pixels
    text_tokens: int
    precision: str
    steps: int  # assumed for the default
    timed_steps: int  # of the paper's 50; the rest are scaled from them
    seconds: float  # for which a call is repeated
    train: dict[str, Any]  # settings
    parts: dict[str, dict[str, int]] = field(default_factory=dict)  # to build with random weights
    at_least: dict[str, float] = field(default_factory=dict)  # targets, by figure
    at_most: dict[str, float] = field(default_factory=dict)

    @property
    def batch_size(self) -> int:
        return batch_size(self.frames, self.side, self.side)


_MINI = PRESETS["mini"]
_14B = Shape(
    frames=81,
    side=480,
    text_tokens=512,
    precision="bf16",
    steps=2,
    timed_steps=4,
    seconds=10,
    train={"steps": 6, "batch_size": 1},
    parts={
        "transformer": {"num_layers": 40, "num_attention_heads": 40, "ffn_dim": 13824, "text_dim": 4096},
        "vae": {},  # diffusers' defaults are Wan 2.1's
        "clip": {"num_hidden_layers": 32, "num_attention_heads": 16, "hidden_size": 1280, "intermediate_size": 5120},
    },
    at_least={"times_stock.paper": 1.5},
    at_most={
        "difference.share": 0.1,
        "seconds_per_rollout.default": 4,
        "training.seconds_per_sample.worldeval": 5.5,
        "training.peak_memory_gb.worldeval": 80,
    },
)
SHAPES = {
    "wan-mini": Shape(
        frames=_MINI["clip"]["frames"],
        side=_MINI["clip"]["height"],
        text_tokens=16,
        precision=_MINI["model"]["precision"],
        steps=1,
        timed_steps=50,
        seconds=8,
        train=_MINI["train"] | {"steps": 60},
        at_least={"times_stock.default": 10, "times_stock.paper": 1.5},
        at_most={"difference.share": 0.1},
    ),
    "wan-14b": _14B,
    # A rehearsal of the 14B's run that a CPU can make. Its speeds mean nothing.
    "wan-tiny": replace(
        _14B,
        frames=5,
        side=32,
        seconds=0,
        at_least={},
        at_most={"difference.share": 0.1},
        parts={
            "transformer": {"num_layers": 2, "num_attention_heads": 1, "ffn_dim": 32, "text_dim": 32},
            "vae": {"base_dim": 4, "num_res_blocks": 1},
            "clip": {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 8, "intermediate_size": 16},
        },
    ),
}


def random_transformer(shape: Shape) -> WanTransformer3DModel:
    sizes, usual = shape.parts["transformer"], torch.get_default_dtype()
    branch = {"image_dim": shape.parts["clip"]["hidden_size"], "added_kv_proj_dim": 128 * sizes["num_attention_heads"]}
    torch.set_default_dtype(wan.dtype(shape.precision))
    try:
        return WanTransformer3DModel(in_channels=36, attention_head_dim=128, **sizes, **branch)
    finally:
        torch.set_default_dtype(usual)


def weights(shape: Shape, scratch: Path) -> Path:
    """The folder of a pipeline. Speed does not depend on the weights' values, so random ones need no download."""
    if not shape.parts:
        return MINI
    if shape is _14B and not torch.cuda.is_available():
        raise WorldEvalError("wan-14b needs a GPU, and there is none. `--model wan-tiny` rehearses it on a CPU.")
    if shape is _14B and shutil.disk_usage(scratch).free < DISK:
        raise WorldEvalError(f"wan-14b needs {DISK / 1e9:.0f} GB in {scratch.parent}. Set TMPDIR to a larger disk.")
    with wan.device():
        transformer, vae = random_transformer(shape), AutoencoderKLWan(**shape.parts["vae"])
        clip = CLIPVisionModel(CLIPVisionConfig(patch_size=14, **shape.parts["clip"]))
    parts = {"transformer": transformer, "vae": vae, "image_encoder": clip, "image_processor": CLIPImageProcessor()}
    for name, part in parts.items():
        part.save_pretrained(scratch / name)
    return scratch
