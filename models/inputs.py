"""Stored encodings, batched for the transformer."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save

from worldeval.models import wan
from worldeval.store import atomic


def write_tensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))


def read_batch(rows: list[list[Path]]) -> dict[str, torch.Tensor]:
    """Stack rows, each of which is the tensors of a few files: a clip's or a scene's, and its instruction's."""
    loaded = {path: load_file(path) for path in {path for row in rows for path in row}}
    merged = [{name: tensor for path in row for name, tensor in loaded[path].items()} for row in rows]
    return {name: torch.stack([row[name] for row in merged]).to(wan.device()) for name in merged[0]}


def noise_like(latents: torch.Tensor, seeds: list[int]) -> torch.Tensor:
    """Drawn on the CPU, a row at a time, so that it is the same on any device and in any batch."""
    rows = [torch.randn(latents.shape[1:], generator=torch.Generator().manual_seed(seed)) for seed in seeds]
    return torch.stack(rows).to(latents.device)
