"""The paper's baseline signals, which turn each frame's action into discrete codes: one-hot bins, and a VQ-VAE.

A codebook has `keys` (groups, entries, size) and `values` (groups, entries, any). Each group of an action's numbers,
or of the VQ-VAE's `encoder` output, takes the value of its nearest key.
"""

import math

import numpy as np
import torch
from torch import nn

from worldeval.store import Arrays

BINS = 16  # of each dimension
ENTRIES, SIZE = 64, 4  # of each of the VQ-VAE's groups
STEPS = 1500


def _points(actions: torch.Tensor, book: dict[str, torch.Tensor]) -> torch.Tensor:
    """(N, groups, size)."""
    if "hidden" in book:
        actions = (nn.functional.pad(actions, (0, 1), value=1) @ book["hidden"]).relu() @ book["encoder"]
    return actions.view(len(actions), len(book["keys"]), -1)


def _nearest(points: torch.Tensor, book: dict[str, torch.Tensor]) -> torch.Tensor:
    chosen = (points[:, :, None] - book["keys"]).square().sum(-1).argmin(-1)
    return book["values"][torch.arange(chosen.shape[1]), chosen]


def coded(actions: np.ndarray, codebook: Arrays) -> np.ndarray:
    """From standardised actions (N, width), to (N, code width)."""
    book = {name: torch.tensor(array) for name, array in codebook.items()}
    return _nearest(_points(torch.tensor(actions, dtype=torch.float32), book), book).flatten(1).numpy()


def onehot(actions: np.ndarray) -> Arrays:
    edges = np.linspace(actions.min(0), actions.max(0), 2 * BINS + 1, dtype=np.float32)
    return {"keys": edges[1::2].T[..., None], "values": np.tile(np.eye(BINS, dtype=np.float32), (len(edges.T), 1, 1))}


def vqvae(actions: np.ndarray) -> Arrays:
    """It has as many bits a frame as the bins have."""
    rows, width = torch.tensor(actions, dtype=torch.float32), actions.shape[1]
    groups = math.ceil(width * math.log(BINS, ENTRIES) - 1e-9)
    book = {"hidden": torch.randn(width + 1, 128) / width**0.5, "encoder": torch.randn(128, groups * SIZE) / 16}
    book["keys"] = torch.empty(groups, ENTRIES, SIZE)
    book["keys"] = _points(rows[torch.randint(len(rows), (ENTRIES,))], book).transpose(0, 1).contiguous()
    decoder = nn.Linear(groups * SIZE, width)
    optimiser = torch.optim.Adam([*(each.requires_grad_() for each in book.values()), *decoder.parameters()])
    book["values"] = book["keys"]
    for step in range(STEPS):
        batch, optimiser.param_groups[0]["lr"] = rows[torch.randint(len(rows), (256,))], 0.01 * (1 - step / STEPS)
        codes = _nearest(points := _points(batch, book), book)
        error = decoder((points + (codes - points).detach()).flatten(1)) - batch
        pulls = (codes - points.detach()).square().mean() + 0.25 * (codes.detach() - points).square().mean()
        optimiser.zero_grad()
        (error.square().mean() + pulls).backward()
        optimiser.step()
    return {name: each.detach().numpy().copy() for name, each in book.items()}


CODEBOOKS = {"onehot": onehot, "vqvae": vqvae}
