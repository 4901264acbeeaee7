"""Training the testbed's policies from pixels, by cloning the scripted operator."""

import copy
import itertools
from pathlib import Path

import numpy as np
import torch

from worldeval.models.muon import Muon
from worldeval.testbed import policies, script
from worldeval.testbed.record import Start, starts
from worldeval.testbed.render import render
from worldeval.testbed.simulator import TASKS, play

STEPS = 500


def _images(some: list[Start]) -> torch.Tensor:
    return torch.from_numpy(np.stack([render(start.state) for start in some]))


def _train(family: str, seed: int) -> dict[int, policies.Network]:
    """Snapshots of one training run, by step: many while it learns the tasks, and the last."""
    demonstrated = list(starts("cloning", 600, seed))
    images = _images(demonstrated)
    actions = torch.from_numpy(np.stack([script.demonstrate(start.state) for start in demonstrated])) * 2 - 1
    torch.manual_seed(seed)
    network = policies.FAMILIES[family]()
    optimiser = Muon(network, 2e-3, STEPS)
    snapshots = {}
    for step in range(1, STEPS + 1):
        chosen = torch.randint(len(images), (32,))
        optimiser.step(network.loss(images[chosen], actions[chosen]))
        if step == STEPS or step == 50 or (100 <= step <= 240 and step % 5 == 0):
            snapshots[step] = copy.deepcopy(network)
    return snapshots


@torch.no_grad()
def _spread(snapshots: dict[int, policies.Network], seed: int) -> list[int]:
    """The first and last steps, and four between that are middling on validation starts, which are never scenes."""
    validation = list(starts("validation", 50, seed))
    images, noise = _images(validation), torch.randn(len(validation), *policies.CHUNK)
    first, *middle, last = snapshots
    rates = []
    for step in middle:
        plans = (snapshots[step](images, noise).numpy() + 1) / 2
        outcomes = [play(start.state, plan)[-1].success for start, plan in zip(validation, plans, strict=True)]
        rates.append(np.reshape(outcomes, (len(TASKS), -1)).mean(1))
    choices = np.array(list(itertools.combinations(range(len(middle)), 4)))
    ladders = np.sort(np.array(rates)[choices], axis=1)  # (choice, checkpoint, task)
    # Any two neighbouring checkpoints may be a task's middling pair, since the tasks are learned at different times.
    middling = (np.square(ladders[:, :-1] - 0.42) + np.square(ladders[:, 1:] - 0.58)).min(1).sum(1)
    spread = np.square(ladders.mean(2) - [0.2, 0.4, 0.6, 0.8]).sum(1)
    return [first, *(middle[index] for index in choices[(middling + 0.2 * spread).argmin()]), last]


def clone(family: str, folder: Path, seed: int) -> None:
    snapshots = _train(family, seed)
    for step in _spread(snapshots, seed):
        policies.save(snapshots[step], family, folder / f"{step:06d}")
