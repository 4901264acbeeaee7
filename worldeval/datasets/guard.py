"""Keeping a run to the data that it hashed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worldeval.errors import WorldEvalError
from worldeval.records import Recording

Stamps = dict[Path, tuple[int, int]]


def _stamp(file: Path) -> tuple[int, int]:
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns


def stamps(folder: Path) -> Stamps:
    """Take these before hashing the folder."""
    return {file: _stamp(file) for file in folder.rglob("*") if file.is_file()}


@dataclass(frozen=True)
class Guarded:
    """A recording that refuses to give content written since it was hashed, which would be stored as the old."""

    recording: Recording
    stamps: Stamps

    @property
    def files(self) -> list[Path]:
        return self.recording.files

    @property
    def part(self) -> object:
        return self.recording.part

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        return self._unchanged(self.recording.images(camera, indices))

    def actions(self) -> np.ndarray:
        return self._unchanged(self.recording.actions())

    def states(self) -> np.ndarray:
        return self._unchanged(self.recording.states())

    def _unchanged(self, content: np.ndarray) -> np.ndarray:
        for file in self.files:
            if _stamp(file) != self.stamps.get(file):
                raise WorldEvalError(f"{file} changed during the run. Run again once nothing is writing to it.")
        return content
