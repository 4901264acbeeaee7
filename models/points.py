"""Where in the picture an action points. Nobody calibrates this: it is found from where the picture changes.

Positions are in halves of the picture's height, from its centre.
"""

import torch
from torch import nn

from worldeval.models.layers import mlp, silent

PER_VIEW = 2  # one for each arm
TRIES = 4
STEPS = 400


def offsets(positions: torch.Tensor, cells: int, rows: int) -> torch.Tensor:
    """(..., cells): from the centre of each cell along one axis of a picture that has `rows` rows."""
    return positions[..., None] - (2 * torch.arange(cells, device=positions.device) + 1 - cells) / rows


class Points(nn.Module):
    """Linear in the action at first. Training then bends it, for perspective and for joint angles."""

    def __init__(self, action_width: int, views: int) -> None:
        super().__init__()
        self.count = PER_VIEW * views
        self.line = nn.Linear(action_width, 2 * self.count)
        self.line.weight.data /= 4
        self.line.bias.data /= 2
        self.line.bias.data[::2] += (2 * torch.arange(views) + 1 - views).repeat_interleave(PER_VIEW)
        self.bend = silent(mlp(action_width, 32, 2 * self.count))

    def forward(self, motion: torch.Tensor) -> torch.Tensor:
        """From (B, steps, width) to (B, steps, count, 2)."""
        return (self.line(motion) + 0.3 * self.bend(motion)).unflatten(2, (self.count, 2))

    def misfit(self, motion: torch.Tensor, change: torch.Tensor, spread: float) -> torch.Tensor:
        """How far the `change` (B, rows, columns) between two frames is from the points of both."""
        (x, y), (rows, columns) = self(motion).flatten(1, 2).unbind(-1), change.shape[1:]
        bells = (offsets(*each, rows).square() / (2 * spread**2) for each in ((y, rows), (x, columns)))
        down, across = (torch.exp(-each.clamp(max=25)) for each in bells)
        return -(change * (down.mT @ across + 0.01).log()).mean()


def locate(motion: torch.Tensor, change: torch.Tensor, views: int) -> Points:
    """From the motion (N, 2, width) at pairs of frames. Two points may settle on one arm, so it keeps its best try."""
    tries = [Points(motion.shape[2], views).to(motion.device) for _ in range(TRIES)]
    change = change / change.mean().clamp(min=1e-6)
    for points in tries:
        optimiser = torch.optim.Adam(points.line.parameters())
        for done in (step / STEPS for step in range(STEPS)):
            chosen, optimiser.param_groups[0]["lr"] = torch.randint(len(motion), (128,)), 0.03 * (1 - done)
            optimiser.zero_grad()
            points.misfit(motion[chosen], change[chosen], 0.4 * 0.2**done).backward()
            optimiser.step()
    return min(tries, key=lambda points: points.misfit(motion, change, 0.08).item())
