"""A policy that uses feedback: from both cameras and the arms' state, it gives one short chunk."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from worldeval.models.layers import mlp
from worldeval.testbed.policies import KEYPOINTS, Eyes

CAMERAS = ("cam_high", "cam_side")
CHUNK = (4, 6)
LATENT_WIDTH = 32
TREMOR = 0.06  # of its aim, in actions that run from -1 to 1


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.eyes = Eyes()
        self.body = mlp(2 * KEYPOINTS * len(CAMERAS) + CHUNK[1], 128, 128, CHUNK[0] * LATENT_WIDTH)
        self.head = nn.Linear(LATENT_WIDTH, CHUNK[1])

    def latents(self, views: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        """From (B, cameras, H, W, 3) and (B, 6)."""
        seen = self.eyes(views.flatten(0, 1)).view(len(states), -1)
        return self.body(torch.cat([seen, 2 * states - 1], dim=1)).unflatten(1, (CHUNK[0], LATENT_WIDTH))


class Policy:
    cameras = CAMERAS
    horizon = CHUNK[0]

    def __init__(self, checkpoint: Path | Network) -> None:
        self._network = checkpoint if isinstance(checkpoint, Network) else Network()
        if isinstance(checkpoint, Path):
            self._network.load_state_dict(load_file(checkpoint / "model.safetensors"))

    @torch.no_grad()
    def act(
        self, images: dict[str, np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        views = torch.from_numpy(np.stack([images[camera] for camera in CAMERAS], axis=1))
        latents = self._network.latents(views, torch.tensor(states).float())
        # It samples its aim, so a second try may land where the first did not.
        tremor = TREMOR * torch.tensor(
            np.stack([np.random.default_rng(seed).normal(size=(1, CHUNK[1])) for seed in seeds])
        )
        latents = latents + tremor.float() @ torch.linalg.pinv(self._network.head.weight).T
        return (self._network.head(latents).numpy() + 1) / 2, latents.numpy()
