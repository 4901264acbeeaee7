"""Training the sketcher, on the recorded actions, which every clip has."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open

from worldeval.models import wan
from worldeval.models.job import TrainingClip
from worldeval.models.muon import Muon
from worldeval.models.points import locate
from worldeval.models.sketch import Sketcher, to_cells, views

BATCH = 20
# Of a chain's batch, the clips that start from the frame as it was recorded, not from the flawed one that Wan is given.
# Mending that blur takes from the fine detail that policies act on.
SHARP = 15
OWN = 6  # of those, the clips that go on from a frame that the sketcher draws
PAIRS = 2400  # of frames, from which the points are located


def _frames(clips: list[TrainingClip], chosen: torch.Tensor, times: torch.Tensor, name: str) -> torch.Tensor:
    found = []
    for index, time in zip(chosen.tolist(), times.tolist(), strict=True):
        with safe_open(clips[index].encodings[0], "numpy") as file:
            found.append(file.get_slice(name)[time] if name == "frames" else file.get_tensor(name))
    return to_cells(torch.from_numpy(np.stack(found)).to(wan.device()))


@torch.no_grad()
def _resumed(sketcher: Sketcher, motion: torch.Tensor, first: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """The rest of each clip from a frame of the sketcher's own, and a time at which it has reached its end."""
    count, last, device = len(motion), motion.shape[1] - 1, motion.device
    middle = torch.randint(1, last, (count, 1))
    later = (torch.arange(last + 1) + middle).clamp(max=last)  # past its end, a clip holds still
    rest = motion[torch.arange(count)[:, None], later]
    drawn = sketcher(motion, first, middle.to(device))[:, 0].clamp(-1, 1)
    return rest, drawn, last - (torch.rand(count) * (middle[:, 0] + 1)).long()


def train(
    clips: list[TrainingClip], motion: torch.Tensor, steps: int, progress: Iterable[int], saved: Path, chained: bool
) -> Sketcher:
    """In a chain its frames are shown to a policy, and to itself. So it also learns the arms, and its own flaws."""
    last = motion.shape[1] - 1
    chosen, times = torch.randint(len(clips), (PAIRS,)), torch.randint(last, (PAIRS,))
    changes = []
    for some, when in zip(chosen.split(100), times.split(100), strict=True):
        before, after = (_frames(clips, some, each, "frames") for each in (when, when + 1))
        changes.append(torch.nn.functional.avg_pool2d((after - before).square().mean(-1), 2))
    pairs = torch.stack([motion[chosen, times], motion[chosen, times + 1]], dim=1)
    points, (rows, columns) = locate(pairs, torch.cat(changes), views(before)), before.shape[1:3]
    sketcher = Sketcher(points, rows, columns, linked=chained).to(wan.device())

    optimiser = Muon(sketcher, 6e-3, steps, weight_decay=0.03)
    for step in optimiser.remaining(progress, saved):
        # One frame of each clip, most often its last, and a quarter of that frame's cells.
        chosen = torch.randint(len(clips), (BATCH,))
        times = torch.randint(1, last + 1 + last // 4, (BATCH,)).clamp(max=last)
        row, column = torch.randint(2, (2,)).tolist()
        own = OWN * (chained and step > 0.3 * steps)
        times[:own] = last
        moves, (first, wanted) = motion[chosen], (_frames(clips, chosen, times, name) for name in ("frame", "frames"))
        if chained:
            first[:SHARP] = _frames(clips, chosen[:SHARP], torch.zeros(SHARP, dtype=torch.long), "frames")
        if own:
            moves[:own], first[:own], times[:own] = _resumed(sketcher, moves[:own], first[:own])
        drawn = sketcher(moves, first, times[:, None].to(first.device), np.s_[row::2, column::2])
        error = drawn[:, 0] - wanted[:, row::2, column::2]
        optimiser.step(10 * error.square().mean() + 0.5 * error.abs().mean())
    return sketcher
