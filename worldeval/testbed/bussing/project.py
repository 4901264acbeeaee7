"""The closed-loop demo's project, of the long task."""

import csv
from functools import partial
from pathlib import Path

from worldeval.testbed import workdir
from worldeval.testbed.bussing import record
from worldeval.testbed.bussing.cloning import RUNS, clone
from worldeval.testbed.bussing.policies import Policy
from worldeval.testbed.bussing.table import CHUNKS, TASK
from worldeval.testbed.record import record_data

POOL_EPISODES = 50  # by each checkpoint of the pool


def write_truth(checkpoints: Path, path: Path, scenes: int, seed: int, chunks: int = CHUNKS) -> None:
    """What the robot would say: each checkpoint's outcome on each scene, with the policy noise that the scene holds."""
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["task", "policy", "checkpoint", "scene", "success", "credit"])
        for checkpoint in sorted(checkpoints.glob("*/*")):
            for play in record.by_policy(Policy(checkpoint).act, record.starts("scenes", scenes, seed), chunks):
                credit = play.tables[-1].credit
                table.writerow([TASK, *checkpoint.parts[-2:], f"scenes/{play.name}", int(credit == 1), credit])


def _record_pool(checkpoint: Path, folder: Path, seed: int, count: int) -> None:
    name = "/".join(checkpoint.parts[-2:])
    for play in record.by_policy(Policy(checkpoint).act, record.starts(name, count, seed)):
        play.write(folder / name, name)


def build(root: Path, seed: int, episodes: dict[str, int] = record.EPISODES, pool: int = POOL_EPISODES) -> Path:
    recipe = workdir.Recipe(
        closed_loop=True,
        config=Path(__file__).with_name("worldeval.yaml"),
        runs=RUNS,
        record_data=partial(record_data, seed=seed, episodes=episodes, record=record.record_scripted),
        clone=partial(clone, seed=seed),
        record_pool=partial(_record_pool, seed=seed, count=pool),
        write_truth=partial(write_truth, scenes=episodes["scenes"], seed=seed),
    )
    return workdir.build(root, seed, recipe)
