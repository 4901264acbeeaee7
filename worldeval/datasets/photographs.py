"""Scenes that were never recorded: a photograph from each camera, a state and an instruction, listed in scenes.csv."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from worldeval import names, sheets, video
from worldeval.config import DataConfig
from worldeval.datasets.guard import READ_FAULTS, Wrapped
from worldeval.errors import WorldEvalError
from worldeval.records import Episode, Skipped

LISTING = "scenes.csv"
MOST_STRETCH = 1.1


@dataclass(frozen=True)
class Photographs:
    pictures: dict[str, Path]  # by camera
    state: list[float]
    instruction: str  # one photograph may start several scenes

    @property
    def files(self) -> list[Path]:
        return list(self.pictures.values())

    @property
    def part(self) -> object:
        return list(self.pictures), self.state, self.instruction

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        return np.stack([video.picture(self.pictures[camera])] * len(indices))

    def actions(self) -> np.ndarray:
        return np.empty((1, 0), np.float32)

    def states(self) -> np.ndarray:
        return np.array([self.state], np.float32)


def _numbers(text: str) -> list[float]:
    """Such as `0.1 0.2`, `[0.1, 0.2]`, `0.1,0.2`, or with decimal commas `0,1 0,2`."""
    decimal_commas = "." not in text and re.search(r"\d[\s;]+[-+\d]", text)
    words = re.findall(r"[^\s,;()[\]]+", text.replace(",", ".") if decimal_commas else text)
    if not all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", word) for word in words):
        raise ValueError(f"state is {text!r}; write numbers with spaces between them")
    return list(map(float, words))


class PhotographReader:
    format = "photographs"

    def __init__(self, config: DataConfig) -> None:
        self._config = config

    def _scene(self, row: sheets.Row) -> Episode | Skipped:
        cells = {name: cell for name, cell in row.items() if name not in ("scene", "task", "instruction", "state")}
        pictures = {
            names.camera(name): self._config.path / cell.replace("\\", "/")
            for name, cell in cells.items()
            if Path(cell).suffix.lower() in (*Image.registered_extensions(), ".heic")
        }
        if not pictures:
            raise ValueError("no cell names a picture; give each camera a column")
        name = (
            row.get("scene") or next(iter(pictures.values())).relative_to(self._config.path).with_suffix("").as_posix()
        )
        recording = Photographs(pictures, _numbers(row["state"]), row["instruction"])
        try:
            for path in recording.files:
                video.picture(path)
        except READ_FAULTS as error:
            return Skipped(name, f"{error}; it needs JPEG or PNG files")
        about = {"instruction": row["instruction"], "task": row.get("task", "")}
        return Episode(name, 1, self._config.fps or 0, tuple(pictures), 0, recording, **about)  # type: ignore[arg-type]

    def episodes(self) -> Iterator[Episode | Skipped]:
        yield from sheets.read(self._config.path / LISTING, ("instruction", "state"), self._scene)


@dataclass(frozen=True)
class Resized(Wrapped):
    sizes: dict[str, tuple[int, ...]]  # by camera

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        found = self.recording.images(camera, indices)
        height, width = self.sizes.get(camera, found.shape[1:3])
        if not 1 / MOST_STRETCH < found.shape[2] / found.shape[1] * height / width < MOST_STRETCH:
            raise WorldEvalError(
                f"{', '.join(file.name for file in self.recording.files)}: the photograph for {camera} is "
                f"{found.shape[2]} x {found.shape[1]}, and the camera records {width} x {height}. Crop it to match."
            )
        return video.resize(found, height, width)


def as_if_recorded(scenes: list[Episode], training: list[Episode]) -> list[Episode]:
    """Photographs take their rate and their cameras' sizes from the training episodes."""
    if not (photographs := [each for each in scenes if each.is_photograph]):
        return scenes
    fps = photographs[0].fps or Counter(each.fps for each in training).most_common(1)[0][0]
    like = max(training, key=lambda each: (each.fps == fps, len(set(each.cameras) & set(photographs[0].cameras))))
    sizes = {camera: like.recording.images(camera, [0]).shape[1:3] for camera in like.cameras}
    width = like.recording.states().shape[1]

    def fitted(scene: Episode) -> Episode:
        if (given := scene.recording.states().shape[1]) != width:
            raise WorldEvalError(f"The state of {scene.name} has {given} numbers, and the robot's has {width}.")
        return replace(scene, fps=fps, action_dim=like.action_dim, recording=Resized(scene.recording, sizes))

    return [fitted(each) if each.is_photograph else each for each in scenes]
