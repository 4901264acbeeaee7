"""Building a demo as an ordinary project: data, checkpoints, real results and a config."""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from worldeval.errors import WorldEvalError
from worldeval.progress import say
from worldeval.store import atomic, read_json, write_json

POOL = (0, 2, 5)  # which of a run's six checkpoints are rolled out to train the adapter


@dataclass(frozen=True)
class Recipe:
    """The last argument of each function is the path that it writes."""

    closed_loop: bool
    config: Path
    runs: Iterable[str]
    record_data: Callable[[Path], None]
    clone: Callable[[str, Path], None]  # a run
    record_pool: Callable[[Path, Path], None]  # by one checkpoint
    write_truth: Callable[[Path, Path], None]  # of a folder of runs


def _claim(root: Path, seed: int, closed_loop: bool) -> None:
    """It must be empty, or hold part of this same demo."""
    stamp, wanted = root / "testbed.json", {"seed": seed, "closed_loop": closed_loop}
    if not stamp.exists():
        if root.exists() and any(root.iterdir()):
            raise WorldEvalError(f"{root} holds files that are not a demo's. Choose a new or empty --workdir.")
        write_json(stamp, wanted)
    if (built := read_json(stamp)) != wanted:
        kind = "closed-loop demo" if built.get("closed_loop") else "demo"
        raise WorldEvalError(f"{root} holds the {kind} of seed {built['seed']}. Choose another --workdir.")


def _whole(path: Path, write: Callable[[Path], object]) -> None:
    with atomic(path) as scratch:
        write(scratch)


def build(root: Path, seed: int, recipe: Recipe) -> Path:
    """Make whatever `root` lacks of the project, and return its config."""
    _claim(root, seed, recipe.closed_loop)
    runs = {root / "checkpoints" / run: partial(recipe.clone, run) for run in recipe.runs}
    parts = {root / "data": recipe.record_data} | runs
    truth, config = root / "real.csv", root / "worldeval.yaml"
    # The simulator and these small networks each keep only one core busy.
    with ProcessPoolExecutor(min(3, torch.get_num_threads()), initializer=torch.set_num_threads, initargs=(1,)) as crew:
        if missing := [path for path in parts if not path.exists()]:
            say("Recording the scripted operator in the simulator, and training two policies")
            list(crew.map(_whole, missing, [parts[path] for path in missing]))
        jobs = [] if truth.exists() else [crew.submit(_whole, truth, partial(recipe.write_truth, root / "checkpoints"))]
        if not (root / "rollouts").exists():
            pool = [sorted(run.iterdir())[index] for run in runs for index in POOL]
            with atomic(root / "rollouts") as folder:
                list(crew.map(recipe.record_pool, pool, [folder] * len(pool)))
        for job in jobs:
            job.result()
    if not config.exists():
        _whole(config, lambda path: path.write_text(f"{recipe.config.read_text()}\nseed: {seed}\n"))
    return config
