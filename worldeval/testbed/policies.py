"""The testbed's two policy families. Each sees one camera frame and plans the whole task as one chunk.

This file knows nothing of the simulator, so its checkpoints can be evaluated where there is none.
"""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

CHUNK = (12, 6)
KEYPOINTS = 24


class Eyes(nn.Module):
    """Convolutions and a spatial softmax: a frame becomes the positions of a few learned keypoints."""

    def __init__(self) -> None:
        super().__init__()
        self.maps = nn.Sequential(
            nn.AvgPool2d(2),
            nn.Conv2d(3, 32, 2, stride=2),
            nn.GELU(),
            nn.Conv2d(32, KEYPOINTS, 1),
            nn.GroupNorm(KEYPOINTS, KEYPOINTS),  # so that every keypoint starts out fixed on something
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = self.maps(images.permute(0, 3, 1, 2) / 64 - 3)
        grid = torch.cartesian_prod(*(torch.linspace(-2, 2, size) for size in maps.shape[2:]))
        return (maps.flatten(2).softmax(-1) @ grid).flatten(1)


class Network(nn.Module):
    """Keypoints become a latent action for each step, which the linear `head` turns into an action in [-1, 1]."""

    def __init__(self, extra_inputs: int, latent_width: int) -> None:
        super().__init__()
        self.eyes = Eyes()
        self.body = nn.Sequential(
            nn.Linear(2 * KEYPOINTS + extra_inputs, 128),
            nn.GELU(),
            nn.Linear(128, 128),
            nn.GELU(),
            nn.Linear(128, CHUNK[0] * latent_width),
            nn.Unflatten(1, (CHUNK[0], latent_width)),
        )
        self.head = nn.Linear(latent_width, CHUNK[1])

    def loss(self, images: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return (self(images, torch.empty(0)) - actions).square().mean()


class Regression(Network):
    """Predicts the chunk in one pass."""

    def __init__(self) -> None:
        super().__init__(0, 32)

    def forward(self, images: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
        return self.head(self.body(self.eyes(images)))


class Diffusion(Network):
    """Starts from noise and refines the chunk over four steps, each of which predicts the clean chunk."""

    def __init__(self) -> None:
        super().__init__(CHUNK[0] * CHUNK[1] + 1, 48)

    def _denoise(self, seen: torch.Tensor, noisy: torch.Tensor, level: torch.Tensor) -> torch.Tensor:
        return self.head(self.body(torch.cat([seen, noisy.flatten(1) / 4, level], dim=1)))

    def loss(self, images: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        level = torch.rand(len(actions), 1) ** 0.5
        noisy = torch.lerp(actions, torch.randn_like(actions), level[..., None])
        return (self._denoise(self.eyes(images), noisy, level) - actions).square().mean()

    def forward(self, images: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
        seen, chunk = self.eyes(images), noise
        for left in (4, 3, 2, 1):
            chunk = torch.lerp(chunk, self._denoise(seen, chunk, torch.full((len(seen), 1), left / 4)), 1 / left)
        return chunk


FAMILIES = {"regression": Regression, "diffusion": Diffusion}


def save(network: Network, family: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps({"family": family}))
    save_file(network.state_dict(), folder / "model.safetensors")


class Policy:
    """A saved checkpoint, behind the interface that the policy worker calls."""

    cameras = ("cam_high",)
    horizon = CHUNK[0]

    def __init__(self, checkpoint: Path) -> None:
        self._network = FAMILIES[json.loads((checkpoint / "config.json").read_text())["family"]]()
        self._network.load_state_dict(load_file(checkpoint / "model.safetensors"))

    @torch.no_grad()
    def act(
        self, images: dict[str, np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        noise = torch.stack([torch.randn(CHUNK, generator=torch.Generator().manual_seed(seed)) for seed in seeds])
        latents = []
        with self._network.head.register_forward_pre_hook(lambda _, inputs: latents.append(inputs[0])):
            actions = self._network(torch.from_numpy(images[self.cameras[0]]), noise)
        return (actions.numpy() + 1) / 2, latents[-1].numpy()
