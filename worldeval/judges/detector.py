"""The network behind the `classifier` judge, and its training."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvision.transforms.functional import gaussian_blur

from worldeval import video
from worldeval.models.muon import Muon

SIDE = 96  # frames are shrunk to at most this height
BATCH = 32


def glimpse(clip: np.ndarray, count: int) -> np.ndarray:
    """Evenly spaced frames of (T, H, W, 3), as the channels of one picture. They are all that the detector sees."""
    height = min(SIDE, clip.shape[1])
    frames = video.resize(clip[video.evenly(len(clip), count)], height, clip.shape[2] * height // clip.shape[1])
    return np.concatenate(frames, axis=2)


class Detector(nn.Module):
    """Convolutions and a maximum over the picture, so that what success looks like is learned once for every place."""

    def __init__(self, tasks: int, frames: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, after, stride in ((3 * frames, 24, 2), (24, 32, 2), (32, 48, 2), (48, 48, 1)):
            layers += [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
        self.maps = nn.Sequential(*layers)
        self.heads = nn.Linear(48, 2 * tasks)

    def forward(self, pixels: torch.Tensor, tasks: torch.Tensor) -> torch.Tensor:
        """(B, 2) logits, of success and of credit."""
        return self.heads(self.maps(pixels).amax((2, 3))).view(len(tasks), -1, 2)[torch.arange(len(tasks)), tasks]

    @torch.no_grad()
    def estimate(self, glimpses: np.ndarray, tasks: list[int]) -> np.ndarray:
        """(B, 2): the probability of success, and the credit."""
        return self.eval()(_pixels(glimpses), torch.tensor(tasks)).sigmoid().numpy()


def _pixels(glimpses: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(glimpses).permute(0, 3, 1, 2) / 127.5 - 1


def _roughened(pixels: torch.Tensor) -> torch.Tensor:
    """It learns from recordings and judges generated video, which is softer, noisier and a little off in colour."""
    top, left = torch.randint(7, (2,)).tolist()
    height, width = pixels.shape[2:]
    pixels = nn.functional.pad(pixels, (3, 3, 3, 3), "replicate")[..., top : top + height, left : left + width]
    amounts = torch.rand(3, len(pixels), 1, 1, 1)
    pixels = torch.lerp(pixels, gaussian_blur(pixels, [5, 5], [1.2, 1.2]), amounts[0])
    tint = 0.04 * torch.randn(*pixels.shape[:2], 1, 1)
    return pixels * (0.85 + 0.2 * amounts[1]) + tint + 0.08 * amounts[2] * torch.randn(1, *pixels.shape[1:])


def fit(
    glimpses: np.ndarray,
    tasks: np.ndarray,
    labels: np.ndarray,
    steps: int,
    progress: Iterable[int],
    seed: int,
    saved: Path,
) -> Detector:
    """`labels` (N, 2) are success and credit, which is NaN where it is unknown.

    Each outcome of each task is drawn equally often, so that a rare one is not simply never predicted.
    """
    torch.manual_seed(seed)
    detector = Detector(int(tasks.max()) + 1, glimpses.shape[3] // 3)
    optimiser = Muon(detector, 4e-3, steps)
    groups = 2 * tasks + labels[:, 0].astype(int)
    weights = torch.from_numpy(1 / np.bincount(groups)[groups])
    for _ in optimiser.remaining(progress, saved):
        chosen = torch.multinomial(weights, BATCH, replacement=True).numpy()
        logits = detector(_roughened(_pixels(glimpses[chosen])), torch.from_numpy(tasks[chosen]))
        targets = torch.from_numpy(labels[chosen])
        known = targets.isfinite()
        optimiser.step(nn.functional.binary_cross_entropy_with_logits(logits[known], targets[known]))
    return detector
