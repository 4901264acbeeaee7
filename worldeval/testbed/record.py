"""Recording the testbed's episodes as ALOHA HDF5. `python -m worldeval.testbed.record` makes `data/`."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from worldeval.store import atomic
from worldeval.testbed import aloha, script
from worldeval.testbed.bussing import record as bussing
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
    labels = {"task": start.state.task, "success": states[-1].success, "fps": FPS, "policy_seed": start.policy_seed}
    views, arms = [{CAMERA: render(state)} for state in states], [state.arms for state in states]
    instruction = TASKS[start.state.task].instruction
    aloha.write(folder / f"{start.name}.hdf5", instruction, views, arms, actions, **labels, checkpoint=checkpoint)


def record_scripted(folder: Path, purpose: str, count: int, seed: int) -> None:
    for start in starts(purpose, count, seed):
        careful = purpose in ("scenes", "demonstrations") or (purpose == "pretraining" and start.rng.random() < 0.2)
        actions = script.demonstrate(start.state) if careful else script.attempt(start.state, start.rng)
        write_episode(folder, start, actions)


def record_data(
    folder: Path,
    seed: int,
    episodes: dict[str, int] = EPISODES,
    record: Callable[[Path, str, int, int], None] = record_scripted,
) -> None:
    with atomic(folder) as partial:
        for purpose, count in episodes.items():
            record(partial / purpose, purpose, count, seed)


def main(
    folder: Path,
    seed: int = 0,
    pretraining: Annotated[bool, typer.Option(help="Record the footage that wan-mini is built from.")] = False,
) -> None:
    """Record the testbed's scripted episodes in FOLDER."""
    if folder.exists():
        raise typer.BadParameter(f"{folder} exists already. Move it away to record it again.")
    if not pretraining:
        return record_data(folder, seed)
    with atomic(folder) as partial:
        record_scripted(partial / "short", "pretraining", PRETRAINING_EPISODES, seed)
        bussing.record_scripted(partial / "long", "pretraining", bussing.PRETRAINING_EPISODES, seed)


if __name__ == "__main__":
    typer.run(main)
