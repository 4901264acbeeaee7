"""The adapter: a LoRA, a projection for each signal, and the guide that prepares the signals."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKLWan, WanTransformer3DModel
from peft import LoraConfig
from peft.tuners.lora import LoraLayer
from pydantic import BaseModel
from safetensors.torch import load_file
from torch import nn

from worldeval.errors import WorldEvalError
from worldeval.models import merging, wan
from worldeval.models.conditioning import FrameWiring, Reliance, TextWiring
from worldeval.models.guide import Guidance, Guide
from worldeval.models.inputs import write_tensors
from worldeval.store import FORMAT, read_versioned, write_json

LORA_TARGETS = r"blocks\.\d+\.(attn[12]\.(to_q|to_k|to_v|to_out\.0)|ffn\.net\.(0\.proj|2))"


class AdapterSpec(BaseModel):
    format_version: int = FORMAT
    wiring: str
    rank: int
    lora_alpha: int
    actions: dict[str, Any] = {}  # what the actions that it learned from mean


class WorldModel(nn.Module):
    """A Wan transformer with an adapter."""

    def __init__(self, transformer: WanTransformer3DModel, spec: AdapterSpec, guide: Guide) -> None:
        super().__init__()
        self.transformer, self.spec, self.guide = transformer, spec, guide
        transformer.requires_grad_(False)
        transformer.add_adapter(LoraConfig(r=spec.rank, lora_alpha=spec.lora_alpha, target_modules=LORA_TARGETS))
        config = transformer.config
        widths = [guide.normalisers[name].width for name in sorted(guide.normalisers)]
        dim = config.num_attention_heads * config.attention_head_dim
        self.wiring: nn.Module | None = None
        if widths and spec.wiring == "text":
            self.wiring = TextWiring(widths, dim)
        elif widths:
            self.wiring = FrameWiring(widths, dim, config.out_channels, tuple(config.patch_size))
            self.reliance = Reliance(config.out_channels)

    def forward(
        self, noisy: torch.Tensor, sigma: torch.Tensor, scene: dict[str, torch.Tensor], guidance: Guidance
    ) -> torch.Tensor:
        batched, sketch, _ = guidance
        with ExitStack() as hooks:
            if self.wiring is not None:
                kind = next(self.wiring.parameters()).dtype
                batched = [(values.to(kind), given.to(kind)) for values, given in batched]
                for module, addition in self.wiring(batched, None if sketch is None else sketch.to(kind)).items():
                    hooks.enter_context(self.transformer.get_submodule(module).register_forward_hook(_adding(addition)))
            velocity = wan.velocity(self.transformer, noisy, sigma, scene)
        return velocity if sketch is None else self.reliance(velocity, noisy, sigma, sketch)

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def save(self, folder: Path) -> None:
        """Under ZeRO-3, gather `trained()` first."""
        if not all(each.isfinite().all() for each in self.trained().values()):
            raise WorldEvalError("The adapter's weights are not finite. Lower train.learning_rate.")
        write_json(folder / "adapter.json", self.spec)
        write_tensors(
            folder / "weights.safetensors", {name: each.detach().clone() for name, each in self.trained().items()}
        )
        self.guide.save(folder)

    @classmethod
    def load(cls, transformer: WanTransformer3DModel, vae: AutoencoderKLWan, folder: Path) -> "WorldModel":
        """Load for sampling."""
        model = cls(transformer, AdapterSpec(**read_versioned(folder / "adapter.json")), Guide.load(folder, vae))
        weights = load_file(folder / "weights.safetensors")
        if weights.keys() != model.trained().keys():
            raise WorldEvalError(f"The adapter in {folder} does not fit this model. Delete it to train it again.")
        model.load_state_dict(weights, strict=False)
        layers = (each for each in transformer.modules() if isinstance(each, LoraLayer))
        merging.add((each.weight, each.get_delta_weight("default")) for each in layers)
        transformer.unload_lora()
        return model.to(transformer.device).eval().requires_grad_(False)


def _adding(addition: torch.Tensor) -> Callable[..., torch.Tensor]:
    return lambda module, inputs, output: output + addition.to(output.dtype)
