"""The adapter: a LoRA, a projection for each signal, and the signals' normalisation."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from diffusers import WanTransformer3DModel
from peft import LoraConfig
from pydantic import BaseModel
from safetensors.torch import load_file, save_file
from torch import nn

from worldeval.errors import WorldEvalError
from worldeval.models import wan
from worldeval.models.conditioning import FrameWiring, TextWiring
from worldeval.models.signals import Normaliser
from worldeval.store import read_arrays, write_arrays

LORA_TARGETS = r"blocks\.\d+\.(attn[12]\.(to_q|to_k|to_v|to_out\.0)|ffn\.net\.(0\.proj|2))"

# A clip's signal: the name of its projection and its values (frames - 1, width). None: the model is told nothing.
Signal = tuple[str, np.ndarray] | None


class AdapterSpec(BaseModel):
    format_version: int = 1
    wiring: str
    rank: int
    lora_alpha: int
    frames: int
    action_width: int
    widths: dict[str, int]  # by projection: `action`, or `policy2vec/<policy>`


class WorldModel(nn.Module):
    """A Wan transformer with an adapter."""

    def __init__(
        self, transformer: WanTransformer3DModel, spec: AdapterSpec, normalisers: dict[str, Normaliser]
    ) -> None:
        super().__init__()
        self.transformer, self.spec, self.normalisers = transformer, spec, normalisers
        transformer.requires_grad_(False)
        transformer.add_adapter(LoraConfig(r=spec.rank, lora_alpha=spec.lora_alpha, target_modules=LORA_TARGETS))
        config = transformer.config
        sizes = (spec.widths, spec.action_width, config.num_attention_heads * config.attention_head_dim)
        self.wiring: nn.Module | None = None
        if spec.widths and spec.wiring == "text":
            self.wiring = TextWiring(*sizes)
        elif spec.widths:
            self.wiring = FrameWiring(*sizes, config.out_channels, spec.frames)

    def forward(
        self, noisy: torch.Tensor, sigma: torch.Tensor, scene: dict[str, torch.Tensor], signals: list[Signal]
    ) -> torch.Tensor:
        with ExitStack() as hooks:
            if self.wiring is not None:
                start = scene["start"].to(next(self.wiring.parameters()).dtype)
                # Every projection runs in every pass, given or not: ZeRO needs all ranks to run the same modules.
                batched = {name: self._batch(name, signals, start) for name in self.spec.widths}
                for module, addition in self.wiring(batched, start).items():
                    hooks.enter_context(self.transformer.get_submodule(module).register_forward_hook(_adding(addition)))
            return wan.velocity(self.transformer, noisy, sigma, scene)

    def _batch(self, name: str, signals: list[Signal], like: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        values = np.zeros((len(signals), self.spec.frames - 1, self.spec.action_width + self.spec.widths[name]))
        given = np.zeros(len(signals))
        for row, signal in enumerate(signals):
            if signal is not None and signal[0] == name:
                values[row], given[row] = self.normalisers[name](signal[1]), 1
        return torch.from_numpy(values).to(like), torch.from_numpy(given).to(like)

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: parameter for name, parameter in self.named_parameters() if parameter.requires_grad}

    def save(self, folder: Path) -> None:
        """Under ZeRO-3, gather `trained()` first."""
        folder.mkdir(parents=True)
        (folder / "adapter.json").write_text(self.spec.model_dump_json(indent=1), encoding="utf-8")
        weights = {name: parameter.detach().cpu().clone() for name, parameter in self.trained().items()}
        save_file(weights, folder / "weights.safetensors")
        write_arrays(
            folder / "normalisers.safetensors",
            {f"{name}:{part}": array for name, each in self.normalisers.items() for part, array in vars(each).items()},
        )

    @classmethod
    def load(cls, transformer: WanTransformer3DModel, folder: Path) -> "WorldModel":
        """Load for sampling."""
        spec = read_spec(folder)
        arrays = read_arrays(folder / "normalisers.safetensors")
        normalisers = {
            name: Normaliser(*(arrays[f"{name}:{part}"] for part in ("mean", "scale", "readout")))
            for name in spec.widths
        }
        model = cls(transformer, spec, normalisers)
        weights = load_file(folder / "weights.safetensors")
        if weights.keys() != model.trained().keys():
            raise WorldEvalError(f"The adapter in {folder} does not fit this model. Delete it to train it again.")
        model.load_state_dict(weights, strict=False)
        # In bf16, merging would round away much of a small update, so there the LoRA stays beside the weights.
        if transformer.proj_out.weight.dtype == torch.float32:
            transformer.fuse_lora()
            transformer.unload_lora()
        return model.to(transformer.device).eval().requires_grad_(False)


def read_spec(folder: Path) -> AdapterSpec:
    return AdapterSpec.model_validate_json((folder / "adapter.json").read_bytes())


def _adding(addition: torch.Tensor) -> Callable[..., torch.Tensor]:
    return lambda module, inputs, output: output + addition.to(output.dtype)
