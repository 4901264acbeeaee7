"""Keeping a run to the data that it hashed, and to the episodes that can be read."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from worldeval.errors import WorldEvalError
from worldeval.records import Recording

READ_FAULTS = (OSError, KeyError, ValueError, TypeError, IndexError, av.FFmpegError, Image.DecompressionBombError)
Stamp = tuple[int, int]


class UnreadableError(WorldEvalError):
    def __init__(self, reason: str, digest: str, frames: tuple[str, list[int]]) -> None:
        super().__init__(reason)
        self.digest, self.frames = digest, frames  # the episode's; the camera and the indices

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.digest, self.frames)


def is_black(frames: np.ndarray) -> bool:
    return bool(frames.max() < 8)


def _stamp(file: Path) -> Stamp:
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns


def stamps(path: Path) -> dict[Path, Stamp]:
    """Take these before hashing the file or folder."""
    return {file: _stamp(file) for file in (path, *path.rglob("*")) if file.is_file()}


@dataclass(frozen=True)
class Wrapped:
    """A recording that passes on what its subclass does not change."""

    recording: Recording

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "recording"), name)  # which is unset while it is unpickled


@dataclass(frozen=True)
class Guarded(Wrapped):
    """A recording that refuses to give content written since it was hashed, which would be stored as the old."""

    stamps: dict[Path, Stamp | None]
    digest: str

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        try:
            return self._unchanged(lambda: self.recording.images(camera, indices))
        except READ_FAULTS as error:
            reason = f"frames of its camera {camera} cannot be decoded: {error}"
            raise UnreadableError(reason, self.digest, (camera, indices)) from error

    def actions(self) -> np.ndarray:
        return self._unchanged(self.recording.actions)

    def states(self) -> np.ndarray:
        return self._unchanged(self.recording.states)

    def _unchanged(self, read: Callable[[], np.ndarray]) -> np.ndarray:
        try:
            return read()
        finally:
            for file, stamp in self.stamps.items():
                if _stamp(file) != stamp:
                    raise WorldEvalError(f"{file} changed during the run. Run again once nothing is writing to it.")
