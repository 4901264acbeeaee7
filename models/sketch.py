"""The sketcher: a small, rough video from the first frame and the robot's motion. Wan redraws it.

Whether a grasp holds turns on a pixel or two, and a transformer that is given actions as numbers takes far too long
to learn where in the picture they point. The sketcher is built around that question. It looks at a patch of the first
frame around each point of the motion, carries what it saw through time, and paints two patches at each point: one for
that frame alone, such as the gripper, and one that stays, such as a thing put down. All else is kept as it was.
"""

import numpy as np
import torch
from torch import nn

from worldeval.models.layers import mlp
from worldeval.models.links import Links
from worldeval.models.points import Points, offsets

HEIGHT = 96  # pixels, at the most
GRID = 7  # samples along a patch's side
SPACING = 0.085  # between them
SEEN, INKS, CODE, PAINT, MEMORY = 8, 12, 48, 32, 96  # widths

Part = tuple[slice, slice]


def thumbnails(frames: np.ndarray) -> torch.Tensor:
    """(..., H, W, 3) uint8 at the sketcher's size."""
    height = min(HEIGHT, frames.shape[-3])
    size = height, 2 * round(frames.shape[-2] * height / frames.shape[-3] / 2)
    pixels = torch.from_numpy(frames).flatten(0, -4).permute(0, 3, 1, 2)
    small = nn.functional.interpolate(pixels, size, mode="bilinear", antialias=True)
    return small.permute(0, 2, 3, 1).unflatten(0, frames.shape[:-3])


def to_cells(frames: torch.Tensor) -> torch.Tensor:
    """(B, H, W, 3) uint8 to (B, H / 2, W / 2, 12) in [-1, 1]. Four pixels at a time are four times as quick."""
    return nn.functional.pixel_unshuffle(frames.permute(0, 3, 1, 2) / 127.5 - 1, 2).permute(0, 2, 3, 1).contiguous()


def views(frame: torch.Tensor) -> int:
    """About how many cameras are side by side in (..., H, W, any)."""
    return max(1, round(frame.shape[-2] / frame.shape[-3]))


def _samples(positions: torch.Tensor, cells: int, rows: int) -> torch.Tensor:
    """(B, steps x points, GRID, cells): how much each cell along one axis has to do with each sample of a patch."""
    grid = positions.flatten(1)[..., None] + SPACING * (torch.arange(GRID, device=positions.device) - GRID // 2)
    return (1 - (offsets(grid, cells, rows) / (1.4 * SPACING)).square()).relu().square()


class Sketcher(nn.Module):
    def __init__(self, points: Points, rows: int, columns: int, linked: bool = False) -> None:
        super().__init__()
        self.points, count = points, points.count
        self.colours = nn.Conv2d(12, 16, 3, padding=1, padding_mode="replicate")
        self.eye = nn.Sequential(nn.Linear(GRID * GRID * SEEN, 24), nn.GELU())
        self.step = mlp(points.line.in_features + count * (24 + count), 128, MEMORY)
        self.memory = nn.GRU(MEMORY, MEMORY, batch_first=True)
        self.codes = nn.Sequential(nn.Linear(MEMORY, 2 * count * CODE), nn.GELU())
        self.patch = nn.Linear(CODE, GRID * INKS * GRID, bias=False)
        self.inks, self.scene = nn.Linear(INKS, PAINT, bias=False), nn.Linear(16, PAINT)
        self.place = nn.Parameter(0.1 * torch.randn(1, rows, columns, PAINT))
        self.paint = nn.Sequential(nn.ReLU(), nn.Linear(PAINT, PAINT), nn.ReLU(), nn.Linear(PAINT, 12 + 4))
        self.links = Links(points, PAINT) if linked else None

    def forward(
        self, motion: torch.Tensor, first: torch.Tensor, times: torch.Tensor, part: Part = np.s_[:, :]
    ) -> torch.Tensor:
        """The cells of the frames numbered `times` (B, count), or that `part` of them.

        `motion` (B, frames, width) is the normalised action that leads to each frame, and `first` the cells of frame 0.
        """
        (batch, rows, columns, _), steps = first.shape, torch.arange(motion.shape[1], device=motion.device)
        colours = self.colours(2 * (first - first.mean((1, 2), keepdim=True)).permute(0, 3, 1, 2)).relu()
        points = self.points(motion)
        across, down = _samples(points[..., 0], columns, rows), _samples(points[..., 1], rows, rows).flatten(1, 2)
        strips = down @ colours[:, :SEEN].transpose(1, 2).flatten(2)
        seen = self.eye((strips.view(batch, -1, GRID * SEEN, columns) @ across.mT).flatten(2) / 3)
        nearness = torch.exp(-((points[:, :, None] - points[:, :, :, None]).square().sum(-1) / 0.045).clamp(max=25))
        states = self.step(torch.cat([motion, seen.view(batch, len(steps), -1), nearness.flatten(2)], dim=-1))
        passing, lasting = self.codes(states + self.memory(states)[0]).unflatten(2, (2, -1, CODE)).unbind(2)

        # Copied, because a CPU multiplies strided matrices one at a time.
        down, across, inside = down[..., part[0]].contiguous(), across[..., part[1]].contiguous(), (slice(None), *part)
        ground = self.scene(colours.permute(0, 2, 3, 1)[inside]) + self.place[inside]
        frames = []
        for time in times.T[..., None]:
            codes = lasting * (steps <= time)[..., None, None] + passing * (steps == time)[..., None, None]
            strips = self.patch(codes).view(batch, -1, GRID * INKS, GRID) @ across
            ink = (down.mT @ strips.view(batch, down.shape[1], -1)).unflatten(2, (INKS, -1)).mT
            under = ground + self.inks(ink)
            if self.links:
                ends = torch.stack([points[:, 0], points[torch.arange(batch), time[:, 0]]], dim=1)
                under = under + self.links(ends, rows, columns, part)
            colour, cover = self.paint(under).unflatten(3, (4, 4)).split([3, 1], dim=3)
            frames.append(torch.lerp(first[inside].unflatten(3, (3, 4)), colour, (cover - 1).sigmoid()).flatten(3))
        return torch.stack(frames, dim=1)

    def video(self, motion: torch.Tensor, frame: torch.Tensor) -> torch.Tensor:
        """(B, 3, frames, H, W) in [-1, 1], from a thumbnail."""
        first, times = to_cells(frame), torch.arange(1, motion.shape[1], device=motion.device)
        cells = torch.cat([first[:, None], self(motion, first, times.expand(len(motion), -1))], dim=1)
        return nn.functional.pixel_shuffle(cells.permute(0, 1, 4, 2, 3), 2).transpose(1, 2).clamp(-1, 1)
