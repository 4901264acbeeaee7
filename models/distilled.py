"""Merging a step-distilling LoRA into the base transformer.

Diffusers' loader drops the changes to norms and modulation that LightX2V's files hold, and only logs it.
Here every tensor of the file is applied, or the file is refused.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import torch
from diffusers import WanTransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers
from safetensors import SafetensorError, safe_open

from worldeval.errors import WorldEvalError
from worldeval.models import merging

PREFIX = r"^(model\.diffusion_model|diffusion_model|transformer|base_model\.model)\."
SPELLINGS = {
    r"\.lora_(down|A\.default)\.": ".lora_A.",
    r"\.lora_(up|B\.default)\.": ".lora_B.",
    r"\.lora_B\.bias$": ".scaled_b",
    r"\.diff_m$": ".modulation.diff",
}
ORIGINAL = r"self_attn|cross_attn|ffn\.\d"  # in Wan's own names, and not in diffusers'


def _read(path: Path) -> tuple[dict[str, torch.Tensor], float | None]:
    """The tensors under diffusers' names, and the alpha that diffusers keeps in the file's header."""
    with safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {}).get("lora_adapter_metadata", "{}"))
        tensors = {re.sub(PREFIX, "", name): file.get_tensor(name) for name in list(file.keys())}
    header = {re.sub(PREFIX, "", name): value for name, value in header.items()}
    if header.get("alpha_pattern") or header.get("use_rslora"):
        raise ValueError("it is scaled by alpha_pattern or use_rslora, which are not supported")
    for pattern, spelling in SPELLINGS.items():
        tensors = {re.sub(pattern, spelling, name): tensor for name, tensor in tensors.items()}
    if any(re.search(ORIGINAL, name) for name in tensors):
        tensors = convert_wan_transformer_to_diffusers(tensors)
    return tensors, header.get("lora_alpha")


def _changes(path: Path, device: torch.device) -> Iterator[tuple[str, torch.Tensor]]:
    """What to add to each parameter, by its name."""
    tensors, alpha = _read(path)
    if not tensors:
        raise ValueError("it is empty")
    for module in [name.removesuffix(".lora_A.weight") for name in tensors if name.endswith(".lora_A.weight")]:
        if f"{module}.lora_B.weight" not in tensors:
            raise ValueError(f"it has only half of the pair for {module}")
        down, up = (tensors.pop(f"{module}.lora_{half}.weight").to(device).float() for half in "AB")
        scale = float(tensors.pop(f"{module}.alpha", alpha or len(down))) / len(down)
        yield f"{module}.weight", (scale * up.flatten(1) @ down.flatten(1)).unflatten(1, down.shape[1:])
        if f"{module}.scaled_b" in tensors:
            yield f"{module}.bias", scale * tensors.pop(f"{module}.scaled_b").to(device)
    for name, tensor in tensors.items():
        module, _, part = name.rpartition(".")
        if part not in ("diff", "diff_b"):
            raise ValueError(f"{name} is no part of a LoRA")
        suffix = "" if module.endswith("scale_shift_table") else ".weight" if part == "diff" else ".bias"
        yield module + suffix, tensor.to(device)


def _fitted(transformer: WanTransformer3DModel, path: Path) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    parameters = dict(transformer.named_parameters())
    for name, change in _changes(path, transformer.device):
        if name not in parameters:
            raise ValueError(f"the model has no {name}")
        if change.shape != parameters[name].shape:
            raise ValueError(f"its {name} is {tuple(change.shape)}, not {tuple(parameters[name].shape)}")
        yield parameters[name], change


def merge(transformer: WanTransformer3DModel, path: Path) -> None:
    try:
        merging.add(_fitted(transformer, path))
    except torch.OutOfMemoryError:
        raise
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
        raise WorldEvalError(
            f"generate.lora is {path}, which cannot be used: {error}. "
            "It needs the safetensors file of a LoRA that was made for model.weights."
        ) from error
