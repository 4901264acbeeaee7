"""An episode in an HDF5 file, wherever the file's layout keeps its parts."""

import math
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from worldeval import limits, video


def text(value: object) -> str:
    """Of a string attribute or dataset, which may hold it once for every frame."""
    first = next(iter(np.ravel(np.asarray(value, object))), "")
    return first.decode() if isinstance(first, bytes) else str(first)


def is_camera(dataset: h5py.Dataset) -> bool:
    """Raw RGB (T, H, W, 3), zero-padded JPEG rows (T, N), or JPEG strings (T,). Depth is none of these."""
    if dataset.dtype == np.uint8:
        return dataset.ndim == 2 or dataset.shape[3:] == (3,)
    return dataset.ndim == 1 and dataset.dtype.kind in "SO"


def checked(group: h5py.Group, key: str, numbers: bool = False) -> h5py.Dataset:
    """Before any of it is read. A small file can declare a huge dataset, or one whose bytes are any other file's."""
    if not isinstance(found := group[key], h5py.Dataset):
        raise ValueError(f"its {key} is a group, not an array")
    if found.external or found.is_virtual or found.file.filename != group.file.filename:
        raise ValueError(f"its {key} lies in another file, which the data version would not cover")
    frames, *row = found.shape or (1,)
    limits.require_length(frames)
    if is_camera(found) and not numbers:
        limits.require_frame(*(*row, 1, 1)[:2])
    elif math.prod(row) > limits.ROW_NUMBERS:
        raise ValueError(f"a row of {key} has {math.prod(row):,} numbers, and the limit is {limits.ROW_NUMBERS:,}")
    return found


def _numbers(file: h5py.File, keys: tuple[str, ...]) -> np.ndarray:
    return np.column_stack([file[key][()] for key in keys]).astype(np.float32)


@dataclass(frozen=True)
class Hdf5Recording:
    path: Path
    cameras: dict[str, str]  # by name, the key in the file
    action_keys: tuple[str, ...]
    state_keys: tuple[str, ...]
    swap_red_blue: bool  # in JPEGs: the recorders hand RGB to OpenCV's encoder, which takes it for BGR
    upside_down: bool
    lead: int = 0  # 1 where the action is the next frame's row

    @property
    def files(self) -> list[Path]:
        return [self.path]

    @property
    def part(self) -> object:
        return vars(self) | {"path": None}

    def measure(self, file: h5py.File) -> tuple[int, int]:
        """The number of frames and the width of an action. Raises ValueError if the episode is broken."""
        if missing := [key for key in (*self.action_keys, *self.state_keys) if key not in file]:
            keys: list[str] = []
            file.visit(keys.append)
            raise ValueError(f"it has no {missing[0]}; set action_keys and state_keys from {', '.join(keys[:30])}")
        if not self.cameras:
            raise ValueError("it has no RGB camera")
        numbers = *self.action_keys, *self.state_keys
        lengths = {key: len(checked(file, key, key in numbers)) for key in (*numbers, *self.cameras.values())}
        actions = _numbers(file, self.action_keys)
        for key, length in lengths.items():
            if length - len(actions) not in (0, 1):  # some recorders keep the frame after the last action
                raise ValueError(f"it has {len(actions)} actions, and {length} rows of {key}")
        if len(actions) < 2 or not np.isfinite(actions).all():
            raise ValueError("some of its actions are not finite, or there are fewer than two")
        return len(actions), actions.shape[1]

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        distinct, order = np.unique(indices, return_inverse=True)
        with h5py.File(self.path) as file:
            rows = file[self.cameras[camera]][distinct]
        if rows.ndim < 4:
            rows = np.stack([video.decode_jpeg(bytes(row)) for row in rows])
            rows = rows[..., ::-1] if self.swap_red_blue else rows
        return rows[order, ::-1].copy() if self.upside_down else rows[order]

    def actions(self) -> np.ndarray:
        with h5py.File(self.path) as file:
            rows = _numbers(file, self.action_keys)
        return rows[(np.arange(len(rows)) + self.lead).clip(max=len(rows) - 1)]

    def states(self) -> np.ndarray:
        with h5py.File(self.path) as file:
            return _numbers(file, self.state_keys)
