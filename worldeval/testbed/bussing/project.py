"""Building the closed-loop demo as an ordinary project."""

import csv
from pathlib import Path

from worldeval.progress import say
from worldeval.store import atomic
from worldeval.testbed import workdir
from worldeval.testbed.bussing import record
from worldeval.testbed.bussing.cloning import RUNS, clone
from worldeval.testbed.bussing.policies import Policy
from worldeval.testbed.bussing.table import CHUNKS, TASK
from worldeval.testbed.project import POOL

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


def build(root: Path, seed: int, episodes: dict[str, int] = record.EPISODES, pool: int = POOL_EPISODES) -> Path:
    """Make whatever `root` lacks of the project, and return its config."""
    workdir.claim(root, seed, closed_loop=True)
    if not (root / "data").exists():
        say("Recording the scripted operator in the simulator")
        with atomic(root / "data") as folder:
            for purpose, count in episodes.items():
                record.record_scripted(folder / purpose, purpose, count, seed)
    for run in RUNS:
        if not (root / "checkpoints" / run).exists():
            say(f"Training the {run} policy")
            with atomic(root / "checkpoints" / run) as folder:
                clone(run, folder, seed)
    if not (root / "rollouts").exists():
        with atomic(root / "rollouts") as folder:
            for checkpoint in (sorted(root.glob(f"checkpoints/{run}/*"))[index] for run in RUNS for index in POOL):
                name = "/".join(checkpoint.parts[-2:])
                for play in record.by_policy(Policy(checkpoint).act, record.starts(name, pool, seed)):
                    play.write(folder / name, name)
    if not (root / "real.csv").exists():
        with atomic(root / "real.csv") as path:
            write_truth(root / "checkpoints", path, episodes["scenes"], seed)
    return workdir.configure(root, Path(__file__).with_name("worldeval.yaml"), seed)
