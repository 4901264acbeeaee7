"""The demo's project, of the short tasks."""

import csv
from functools import partial
from pathlib import Path

import numpy as np

from worldeval.testbed import policies, workdir
from worldeval.testbed.cloning import clone
from worldeval.testbed.record import EPISODES, Start, record_data, starts, write_episode
from worldeval.testbed.render import CAMERA, render
from worldeval.testbed.simulator import TASKS, play

POOL_EPISODES = 60  # of each task, by each checkpoint of the pool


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


def build(root: Path, seed: int, episodes: dict[str, int] = EPISODES, pool_episodes: int = POOL_EPISODES) -> Path:
    recipe = workdir.Recipe(
        closed_loop=False,
        config=Path(__file__).with_name("worldeval.yaml"),
        runs=policies.FAMILIES,
        record_data=partial(record_data, seed=seed, episodes=episodes),
        clone=partial(clone, seed=seed),
        record_pool=partial(_record_pool, seed=seed, count=pool_episodes),
        write_truth=partial(write_truth, scenes=list(starts("scenes", episodes["scenes"], seed))),
    )
    return workdir.build(root, seed, recipe)
