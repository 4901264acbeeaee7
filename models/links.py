"""The arm behind each point. A policy that is shown frames without it aims differently."""

import torch
from torch import nn

from worldeval.models.points import PER_VIEW, Points, offsets

NARROW, WIDE = 0.08, 0.3  # in the points' units. The wide one draws a base to its place from afar.


class Links(nn.Module):
    """Tells each cell how it lies to the lines from the points to their bases, which are learned."""

    def __init__(self, points: Points, width: int) -> None:
        super().__init__()
        usual, views = points.line.bias.detach().view(-1, 2), points.count // PER_VIEW
        centres = usual.new_tensor([[2 * (each // PER_VIEW) + 1 - views, 0] for each in range(points.count)])
        # Arms come in from the edge of their camera's picture.
        self.bases = nn.Parameter(centres + nn.functional.normalize(usual - centres, torch.inf))
        self.ink = nn.Linear(2 * 4, width, bias=False)

    def forward(self, ends: torch.Tensor, rows: int, columns: int, part: tuple[slice, slice]) -> torch.Tensor:
        """From the points (B, 2, count, 2) in the first frame and in the drawn one, to (B, rows, columns, width)."""
        x = -offsets(self.bases[:, 0], columns, rows)[:, None, part[1]]
        y = -offsets(self.bases[:, 1], rows, rows)[:, part[0], None]
        across, down = (ends - self.bases)[..., None, None].unbind(3)
        length = across.square() + down.square() + 1e-4
        along = (x * (across / length) + y * (down / length)).clamp(0, 1)
        x, y = x - along * across, y - along * down
        gap = x.square() + y.square()
        narrow, wide = (torch.exp(-(gap / each**2).clamp(max=25)) for each in (NARROW, WIDE))
        features = [each.sum(2) for each in (narrow, wide, narrow * x / NARROW, narrow * y / NARROW)]
        return self.ink(torch.cat(features, dim=1).movedim(1, -1))
