"""Datasets of recorded episodes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from worldeval import plugins
from worldeval.config import DataConfig
from worldeval.errors import WorldEvalError
from worldeval.records import Episode, Skipped

READERS = {"aloha": "worldeval.datasets.aloha:AlohaReader", "lerobot_v3": "worldeval.datasets.lerobot:LeRobotReader"}


class Reader(Protocol):
    def __init__(self, config: DataConfig) -> None: ...

    def episodes(self) -> Iterator[Episode | Skipped]:
        """Every episode in order, named within the dataset. No image is decoded yet."""


@dataclass(frozen=True)
class Dataset:
    format: str
    episodes: list[Episode]
    skipped: list[Skipped]

    def frame(self, number: int, index: int, camera: str | None) -> np.ndarray:
        if number >= len(self.episodes):
            raise WorldEvalError(f"There is no episode {number}. They run from 0 to {len(self.episodes) - 1}.")
        episode = self.episodes[number]
        if index >= episode.frames:
            raise WorldEvalError(f"Episode {number} has no frame {index}. They run from 0 to {episode.frames - 1}.")
        episode.require([camera := camera or episode.cameras[0]], "--camera")
        return episode.recording.images(camera, [index])[0]

    def describe(self) -> dict[str, object]:
        first = self.episodes[0]
        return {
            "format": self.format,
            "episodes": len(self.episodes),
            "frames": sum(episode.frames for episode in self.episodes),
            "cameras": list(dict.fromkeys(camera for episode in self.episodes for camera in episode.cameras)),
            "action_dim": first.action_dim,
            "fps": first.fps,
            "skipped": [vars(each) for each in self.skipped],
        }


def read(config: DataConfig) -> Dataset:
    if not config.path.is_dir():
        raise WorldEvalError(f"{config.path} is not a folder. Give the folder that holds the dataset.")
    name = config.reader or ("lerobot_v3" if (config.path / "meta/info.json").exists() else "aloha")
    reader: Reader = plugins.resolve(name, "data.reader", READERS)(config)
    found = list(reader.episodes())
    episodes = [_labelled(each, config) for each in found if isinstance(each, Episode)]
    skipped = [each for each in found if isinstance(each, Skipped)]
    if not episodes:
        cause = f"{skipped[0].episode}: {skipped[0].reason}" if skipped else "no .hdf5 files, and no meta/info.json"
        raise WorldEvalError(f"{config.path} has no readable episode ({cause}). It must be ALOHA HDF5 or LeRobot v3.")
    return Dataset(name, episodes, skipped)


def _labelled(episode: Episode, config: DataConfig) -> Episode:
    instruction = episode.instruction.strip() or config.instruction or config.task or ""
    demonstration = config.demonstrations and episode.checkpoint is None and episode.success is not False
    return replace(
        episode,
        instruction=instruction,
        task=config.task or episode.task or instruction,
        demonstration=demonstration,
        success=True if demonstration and episode.success is None else episode.success,
    )
