"""Recording the testbed's episodes as ALOHA HDF5. `python -m worldeval.testbed.record` makes `data/`."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import h5py
import numpy as np
import typer

from worldeval.store import atomic
from worldeval.testbed import script
from worldeval.testbed.render import CAMERA, render
from worldeval.testbed.simulator import FPS, TASKS, State, play, reset

EPISODES = {"scenes": 40, "demonstrations": 100, "attempts": 700}  # of each task
PRETRAINING_EPISODES = 2000


@dataclass(frozen=True)
class Start:
    name: str
    state: State
    policy_seed: int
    rng: np.random.Generator


def starts(purpose: str, count: int, seed: int) -> Iterator[Start]:
    """`count` starts of each task. Each purpose has its own random stream, so no two purposes share a start."""
    for task_index, task in enumerate(TASKS):
        for index in range(count):
            rng = np.random.default_rng([seed, zlib.crc32(purpose.encode()), task_index, index])
            yield Start(f"{task}/episode_{index}", reset(task, rng), int(rng.integers(2**31)), rng)


def write_episode(folder: Path, start: Start, actions: np.ndarray, checkpoint: str | None = None) -> None:
    states = play(start.state, actions)
    path = folder / f"{start.name}.hdf5"
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = np.stack([render(state) for state in states])
    with h5py.File(path, "w") as file:
        file.attrs.update(task=start.state.task, success=states[-1].success, fps=FPS, policy_seed=start.policy_seed)
        if checkpoint:
            file.attrs["checkpoint"] = checkpoint
        file["language_raw"] = [TASKS[start.state.task].instruction]
        file["action"] = np.vstack([actions, actions[-1:]])  # ALOHA has an action for every frame, the last included
        file["observations/qpos"] = np.array([state.arms.ravel() for state in states], np.float32)
        file[f"observations/images/{CAMERA}"] = frames


def record_scripted(folder: Path, purpose: str, count: int, seed: int) -> None:
    for start in starts(purpose, count, seed):
        careful = purpose in ("scenes", "demonstrations") or (purpose == "pretraining" and start.rng.random() < 0.2)
        actions = script.demonstrate(start.state) if careful else script.attempt(start.state, start.rng)
        write_episode(folder, start, actions)


def record_data(folder: Path, seed: int, episodes: dict[str, int] = EPISODES) -> None:
    with atomic(folder) as partial:
        for purpose, count in episodes.items():
            record_scripted(partial / purpose, purpose, count, seed)


def main(
    folder: Path,
    seed: int = 0,
    pretraining: Annotated[bool, typer.Option(help="Record the footage that wan-mini is built from.")] = False,
) -> None:
    """Record the testbed's scripted episodes in FOLDER."""
    if folder.exists():
        raise typer.BadParameter(f"{folder} exists already. Move it away to record it again.")
    record_data(folder, seed, {"pretraining": PRETRAINING_EPISODES} if pretraining else EPISODES)


if __name__ == "__main__":
    typer.run(main)
