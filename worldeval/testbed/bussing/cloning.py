"""Training the long task's policies from pixels, by cloning the scripted operator."""

import copy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from worldeval.models.muon import Muon
from worldeval.testbed.bussing import record, script
from worldeval.testbed.bussing.policies import Network, Policy
from worldeval.testbed.bussing.table import CHUNK

# For each training run: how far the arms were pushed off their aim while the operator was recorded, and its steps.
# Too slight a push never makes a grasp miss, so `naive` never sees what to do after one.
RUNS = {"naive": (0.04, 1000), "recovering": (0.09, 2000)}
RUNGS = np.array([0.2, 0.4, 0.6, 0.8])  # of the last checkpoint's success


def _lessons(run: str, seed: int) -> list[torch.Tensor]:
    """Views, states, and what the operator meant to do."""
    plays = (record.by_script(play, RUNS[run][0]) for play in record.starts(f"cloning {run}", 700, seed))
    tables = [table for play in plays for table in play.tables[:-1:CHUNK]]
    views = np.stack([np.stack(list(each.views().values())) for each in tables])
    numbers = [each.arms.ravel() for each in tables], [script.demonstrate(each) * 2 - 1 for each in tables]
    return [torch.from_numpy(views), *(torch.from_numpy(np.array(each, np.float32)) for each in numbers)]


def _train(run: str, seed: int) -> dict[int, Network]:
    """Snapshots by step: many while it learns the task, and the last."""
    (views, states, actions), steps = _lessons(run, seed), RUNS[run][1]
    torch.manual_seed(seed)
    network = Network()
    optimiser, snapshots = Muon(network, 2e-3, steps), {}
    for step in range(1, steps + 1):
        chosen = torch.randint(len(views), (32,))
        noise = 12 * torch.rand(32, 1, 1, 1, 1) * torch.randn(views.shape[1:]) + 4 * torch.randn(32, 1, 1, 1, 3)
        latents = network.latents(views[chosen] + noise, states[chosen])
        optimiser.step((network.head(latents) - actions[chosen]).square().mean())
        if step == steps or (200 <= step <= 0.65 * steps and step % (steps // 40) == 0):
            snapshots[step] = copy.deepcopy(network)
    return snapshots


def _spread(snapshots: dict[int, Network], seed: int) -> list[int]:
    """The first and last steps, and four between that are middling on validation starts, which are never scenes."""
    rates = {}
    for step, network in snapshots.items():
        plays = record.by_policy(Policy(network).act, record.starts("validation", 40, seed))
        rates[step] = np.mean([play.tables[-1].credit == 1 for play in plays])
    first, *middle, last = snapshots
    chosen = [first, last]
    for rung in RUNGS * rates[last]:
        chosen.append(min((abs(rates[step] - rung), step) for step in middle if step not in chosen)[1])
    return chosen


def clone(run: str, folder: Path, seed: int) -> None:
    snapshots = _train(run, seed)
    for step in _spread(snapshots, seed):
        (checkpoint := folder / f"{step:06d}").mkdir(parents=True)
        save_file(snapshots[step].state_dict(), checkpoint / "model.safetensors")
