"""Building the demo as an ordinary project: data, checkpoints, real results and a config."""

import csv
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch

from worldeval.progress import say
from worldeval.store import atomic
from worldeval.testbed import policies, workdir
from worldeval.testbed.cloning import clone
from worldeval.testbed.record import EPISODES, Start, record_data, starts, write_episode
from worldeval.testbed.render import CAMERA, render
from worldeval.testbed.simulator import TASKS, play

POOL = (0, 2, 5)  # which of a family's six checkpoints are rolled out to train the adapter
POOL_EPISODES = 60  # of each task, by each of them


def _plans(checkpoint: Path, some: list[Start]) -> np.ndarray:
    return policies.Policy(checkpoint).act(
        {CAMERA: np.stack([render(start.state) for start in some])},
        np.stack([start.state.arms.ravel() for start in some]),
        [TASKS[start.state.task].instruction for start in some],
        [start.policy_seed for start in some],
    )[0]


def _record_pool(checkpoint: Path, folder: Path, seed: int, count: int) -> None:
    name = "/".join(checkpoint.parts[-2:])
    some = list(starts(name, count, seed))
    for start, plan in zip(some, _plans(checkpoint, some), strict=True):
        write_episode(folder / name, start, plan, checkpoint=name)


def write_truth(checkpoints: Path, path: Path, scenes: list[Start]) -> None:
    """What the robot would say: each checkpoint's outcome on each scene, with the policy noise that the scene holds."""
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["task", "policy", "checkpoint", "scene", "success"])
        for checkpoint in sorted(checkpoints.glob("*/*")):
            for start, plan in zip(scenes, _plans(checkpoint, scenes), strict=True):
                success = int(play(start.state, plan)[-1].success)
                table.writerow(
                    [start.state.task, checkpoint.parent.name, checkpoint.name, f"scenes/{start.name}", success]
                )


def _train(folder: Path, seed: int) -> None:
    with atomic(folder) as scratch:
        clone(folder.name, scratch, seed)


def build(root: Path, seed: int, episodes: dict[str, int] = EPISODES, pool_episodes: int = POOL_EPISODES) -> Path:
    """Make whatever `root` lacks of the project, and return its config."""
    workdir.claim(root, seed, closed_loop=False)
    runs = [root / "checkpoints" / family for family in policies.FAMILIES]
    # The simulator and these small networks each keep only one core busy.
    with ProcessPoolExecutor(min(3, torch.get_num_threads()), initializer=torch.set_num_threads, initargs=(1,)) as crew:
        jobs = [] if (root / "data").exists() else [crew.submit(record_data, root / "data", seed, episodes)]
        if jobs := jobs + [crew.submit(_train, run, seed) for run in runs if not run.exists()]:
            say("Recording the scripted operator in the simulator, and training two policies")
        for job in jobs:
            job.result()
        if not (root / "rollouts").exists():
            with atomic(root / "rollouts") as folder:
                pool = [sorted(run.iterdir())[index] for run in runs for index in POOL]
                list(crew.map(partial(_record_pool, folder=folder, seed=seed, count=pool_episodes), pool))
    if not (root / "real.csv").exists():
        with atomic(root / "real.csv") as path:
            write_truth(root / "checkpoints", path, list(starts("scenes", episodes["scenes"], seed)))
    return workdir.configure(root, Path(__file__).with_name("worldeval.yaml"), seed)
