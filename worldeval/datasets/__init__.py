"""Datasets of recorded episodes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from worldeval import limits, names, plugins
from worldeval.config import DataConfig
from worldeval.datasets import labels
from worldeval.datasets.guard import READ_FAULTS, Wrapped, is_black
from worldeval.errors import WorldEvalError
from worldeval.records import Episode, Skipped

READERS = {
    "hdf5": "worldeval.datasets.layouts:Hdf5Reader",
    "lerobot": "worldeval.datasets.lerobot:LeRobotReader",
    "photographs": "worldeval.datasets.photographs:PhotographReader",
}
MARKS = {"lerobot": "meta/info.json", "photographs": "scenes.csv"}


class Reader(Protocol):
    format: str

    def __init__(self, config: DataConfig) -> None: ...

    def episodes(self) -> Iterator[Episode | Skipped | str]:
        """Every episode in order, named within the dataset, and any notes for the user. No image is decoded yet."""


@dataclass(frozen=True)
class Dataset:
    format: str
    episodes: list[Episode]
    skipped: list[Skipped]
    notes: list[str]

    def frame(self, number: int, index: int, camera: str | None) -> np.ndarray:
        if number >= len(self.episodes):
            raise WorldEvalError(f"There is no episode {number}. They run from 0 to {len(self.episodes) - 1}.")
        episode = self.episodes[number]
        if index >= episode.frames:
            raise WorldEvalError(f"Episode {number} has no frame {index}. They run from 0 to {episode.frames - 1}.")
        episode.require([camera := names.camera(camera or episode.cameras[0])], "--camera")
        try:
            return episode.recording.images(camera, [index])[0]
        except READ_FAULTS as error:
            raise WorldEvalError(f"Frame {index} of {episode.name} cannot be decoded: {error}") from error

    def describe(self) -> dict[str, object]:
        first = self.episodes[0]
        return {
            "format": self.format,
            "episodes": len(self.episodes),
            "frames": sum(episode.frames for episode in self.episodes),
            "cameras": list(dict.fromkeys(camera for episode in self.episodes for camera in episode.cameras)),
            "action_dim": first.action_dim,
            "fps": first.fps,
            "tasks": len({episode.task for episode in self.episodes} - {""}),
            "successes": sum(episode.success is True for episode in self.episodes),
            "failures": sum(episode.success is False for episode in self.episodes),
            "skipped": [{"episode": each.name, "reason": each.reason} for each in self.skipped],
            "notes": self.notes,
        }


@dataclass(frozen=True)
class Renamed(Wrapped):
    """A recording under the project's names for its cameras."""

    cameras: dict[str, str]

    @property
    def part(self) -> object:
        return self.recording.part, self.cameras

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        return self.recording.images(self.cameras.get(camera, camera), indices)


def read(config: DataConfig) -> Dataset:
    if not config.path.exists():
        raise WorldEvalError(f"{config.path} does not exist. Give the folder that holds the dataset.")
    name = config.reader or next((name for name, mark in MARKS.items() if (config.path / mark).exists()), "hdf5")
    reader: Reader = plugins.resolve(name, "data.reader", READERS)(config)
    given = list(reader.episodes())
    notes = [each for each in given if isinstance(each, str)]
    found = [_within_limits(each) for each in given if not isinstance(each, str)]
    if config.labels and found:
        found = labels.apply(config.labels, found, config.path.name)
    episodes = [_completed(each, config) for each in found if isinstance(each, Episode)]
    skipped = [each for each in found if isinstance(each, Skipped)]
    if not episodes:
        cause = f"{skipped[0].name}: {skipped[0].reason}" if skipped else "it has no HDF5 files and no meta/info.json"
        raise WorldEvalError(f"{config.path} has no readable episode ({cause}). docs/data.md gives the formats.")
    if black := [camera for camera in episodes[0].cameras if _always_black(episodes, camera)]:
        notes += [f"The camera {camera} is black, so another is the default." for camera in black]
        episodes = [replace(each, cameras=tuple(sorted(each.cameras, key=black.__contains__))) for each in episodes]
    if blank := sum(not episode.instruction for episode in episodes):
        notes.append(f"{blank} episodes have no instruction, so they cannot be scenes. Set `task` or `instruction`.")
    return Dataset(reader.format, episodes, skipped, notes)


def _within_limits(episode: Episode | Skipped) -> Episode | Skipped:
    if isinstance(episode, Episode) and episode.frames - 1 > limits.EPISODE_SECONDS * episode.fps:
        lasts = f"{episode.frames:,} frames at {episode.fps:g} a second"
        return Skipped(episode.name, f"it has {lasts}, and the limit is {limits.EPISODE_SECONDS:,} seconds")
    return episode


def _always_black(episodes: list[Episode], camera: str) -> bool:
    with suppress(*READ_FAULTS):
        some = (episodes[0], episodes[len(episodes) // 2], episodes[-1])
        return all(is_black(each.recording.images(camera, [0, each.frames // 2, each.frames - 1])) for each in some)
    return False


def _completed(episode: Episode, config: DataConfig) -> Episode:
    instruction = episode.instruction.strip() or config.instruction or config.task or episode.task
    demonstration = config.demonstrations and episode.checkpoint is None and episode.success is not False
    if config.cameras:
        ours = {theirs: name for name, theirs in config.cameras.items()}
        cameras = tuple(ours.get(camera, camera) for camera in episode.cameras)
        episode = replace(episode, cameras=cameras, recording=Renamed(episode.recording, config.cameras))
    return replace(
        episode,
        instruction=instruction,
        task=config.task or episode.task or instruction,
        demonstration=demonstration,
        success=True if demonstration else episode.success,
        actions=episode.actions.under(config.actions),
    )
