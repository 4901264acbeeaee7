"""Any PyTorch policy, by a function that loads it and the name of its action layer."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# From one observation (images by camera, the state, the instruction) to a chunk of actions in the dataset's units.
Predict = Callable[[dict[str, np.ndarray], np.ndarray, str], Any]
Loaded = tuple[torch.nn.Module, Predict]


def verified(load: Callable[[], Loaded]) -> Loaded:
    """Load twice, from different random starts. A parameter that comes out different was not in the checkpoint."""

    def sums(model: torch.nn.Module) -> dict[str, float]:
        return {name: each.detach().float().nan_to_num().sum().item() for name, each in model.named_parameters()}

    torch.manual_seed(0)
    first = sums(load()[0])
    torch.manual_seed(1)
    model, predict = load()
    if random := [name for name, total in sums(model).items() if total != first[name]]:
        raise ValueError(f"{len(random)} of its parameters did not load and are random, such as {random[0]}")
    return model, predict


class Hooked:
    """The latents are the input of the action layer in its last call, which for a denoising policy is the cleanest."""

    history = 1

    def __init__(self, loaded: Loaded, layer: str, cameras: Sequence[str], horizon: int) -> None:
        model, self._predict = loaded
        self._layer = model.eval().get_submodule(layer)
        self.cameras, self.horizon = tuple(cameras), horizon

    def _by_step(self, latent: torch.Tensor, steps: int) -> torch.Tensor:
        if isinstance(self._layer, torch.nn.Conv1d):  # channels first, over a window that starts with the history
            return latent[0].T[self.history - 1 :][:steps]
        rows = latent.reshape(-1, latent.shape[-1])
        return rows[-1:].expand(steps, -1) if 1 in (len(rows), steps) else rows[:steps]

    @torch.no_grad()
    def act(
        self, images: dict[str, np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        actions, latents, calls = [], [], []
        with self._layer.register_forward_pre_hook(lambda _, inputs: calls.append(inputs[0])):
            for row, seed in enumerate(seeds):  # one at a time, so that a row's noise is the same in any batch
                torch.manual_seed(seed)
                chunk = self._predict(
                    {name: each[row] for name, each in images.items()}, states[row], instructions[row]
                )
                if not calls:
                    raise ValueError("its action layer was never called; check `layer`")
                chunk = torch.as_tensor(chunk)
                actions.append(chunk.reshape(-1, chunk.shape[-1]).float().cpu())
                latents.append(self._by_step(calls[-1], len(actions[-1])).float().cpu())
                calls.clear()
        return torch.stack(actions).numpy(), torch.stack(latents).numpy()


class Policy(Hooked):
    def __init__(
        self, checkpoint: Path, load: str, layer: str, cameras: list[str], horizon: int, history: int = 1
    ) -> None:
        super().__init__(verified(lambda: pkgutil.resolve_name(load)(checkpoint)), layer, cameras, horizon)
        self.history = history
