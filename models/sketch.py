"""The sketcher: a rough video, in latents, from the first frame and the robot's motion. Wan refines it.

Whether a grasp holds turns on a pixel or two, and a transformer that is given actions as numbers takes far too long
to learn where in the picture they point. The sketcher is built around that question. It maps each action to a few
points in the picture, looks at what the first frame shows around them, carries what it saw through time, and paints
at the points. Nobody tells it where the points are: they settle on the grippers, because that is what predicts the
video.
"""

import numpy as np
import torch
from torch import nn

from worldeval.models.layers import mlp, silent

POINTS = 6
FEATURES = 8
GLANCES = (0.08, 0.16)  # how widely it looks around a point, where the picture runs from -1 to 1
BRUSH = 0.15
WIDTH = 64


def _nearness(points: torch.Tensor, cells: int, spread: float) -> torch.Tensor:
    """(...) positions along one axis, to (..., cells) logarithms of a bell around each."""
    centres = (torch.arange(cells, device=points.device) + 0.5) * 2 / cells - 1
    # Bounded, because a CPU is slow on numbers so small that they are denormal.
    return -((points[..., None] - centres).square() / (2 * spread**2)).clamp(max=25)


def thumbnails(images: np.ndarray) -> torch.Tensor:
    """First frames (B, H, W, 3) as a scene's `frame`, at half size. Latents blur where exactly things are."""
    return nn.functional.avg_pool2d(torch.from_numpy(images).permute(0, 3, 1, 2).float(), 2).round().byte()


class Sketcher(nn.Module):
    def __init__(self, action_width: int, channels: int, rows: int, columns: int) -> None:
        super().__init__()
        self.points = nn.Linear(action_width, 2 * POINTS)
        self.points.weight.data /= 4  # they start near the middle
        self.points.bias.data /= 2
        self.colours = nn.Sequential(nn.Conv2d(3, 16, 1), nn.GELU(), nn.Conv2d(16, FEATURES, 1))
        self.step = mlp(action_width + POINTS * (FEATURES * len(GLANCES) + POINTS), 96, WIDTH)
        self.memory = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.state = nn.Linear(4 * WIDTH, 2 * WIDTH)
        self.strokes = nn.Conv2d(4 * POINTS, WIDTH, 4, stride=2, padding=1)
        self.scene = nn.Conv2d(channels, WIDTH, 3, padding=1)
        self.place = nn.Parameter(0.1 * torch.randn(1, rows, columns, WIDTH))
        self.blocks = nn.ModuleList(nn.Sequential(nn.LayerNorm(WIDTH), mlp(WIDTH, WIDTH, WIDTH)) for _ in range(2))
        self.change = silent(mlp(WIDTH, channels))
        self.still = nn.Conv2d(channels, channels, 1)

    def _look(self, frame: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
        """(B, steps, width): the frame's colours around each point, and how near the points are to each other."""
        colours = self.colours(3 * (frame - frame.mean((2, 3), keepdim=True)))
        seen = []
        for spread in GLANCES:
            across = _nearness(points[..., 0], frame.shape[3], spread).softmax(-1)
            down = _nearness(points[..., 1], frame.shape[2], spread).softmax(-1)
            seen.append(3 * (torch.einsum("btky,bcyx->btkcx", down, colours) * across[..., None, :]).sum(-1))
        gaps = (points[:, :, None] - points[:, :, :, None]).square().sum(-1)
        return torch.cat([*seen, torch.exp(-gaps / (2 * BRUSH**2))], dim=-1).flatten(2)

    def forward(self, motion: torch.Tensor, scene: dict[str, torch.Tensor]) -> torch.Tensor:
        """From normalised actions (B, frames - 1, width), to latents of the shape of the scene's `start`."""
        first = scene["start"][:, :, 0]
        batch, _, rows, columns = first.shape
        points = 2 * self.points(motion).unflatten(2, (POINTS, 2))
        steps = self.step(torch.cat([motion, self._look(scene["frame"] / 127.5 - 1, points)], dim=-1))
        steps = steps + self.memory(steps)[0]

        # Each latent frame after the first holds four steps.
        gain, shift = self.state(steps.reshape(batch, -1, 1, 1, 4 * WIDTH)).chunk(2, dim=-1)
        x, y = points.reshape(-1, 4 * POINTS, 2).unbind(-1)
        marks = _nearness(y, 2 * rows, BRUSH).exp()[..., None] * _nearness(x, 2 * columns, BRUSH).exp()[..., None, :]
        canvas = 3 * self.strokes(marks).unflatten(0, (batch, -1)) + self.scene(first)[:, None]
        canvas = canvas.permute(0, 1, 3, 4, 2) * (1 + gain) + shift + self.place
        for block in self.blocks:
            canvas = canvas + block(canvas)
        later = self.change(canvas).permute(0, 4, 1, 2, 3) + self.still(first)[:, :, None]
        return torch.cat([first[:, :, None], later], dim=2)
