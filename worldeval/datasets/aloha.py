"""ALOHA HDF5: a file an episode."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from worldeval import video
from worldeval.config import DataConfig
from worldeval.names import natural
from worldeval.records import Episode, Skipped


@dataclass(frozen=True)
class AlohaRecording:
    path: Path
    swap_red_blue: bool

    @property
    def files(self) -> list[Path]:
        return [self.path]

    @property
    def part(self) -> object:
        return self.swap_red_blue

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        distinct, order = np.unique(indices, return_inverse=True)
        with h5py.File(self.path) as file:
            rows = file[f"observations/images/{camera}"][distinct]
        if rows.ndim < 4:
            rows = np.stack([video.decode_jpeg(bytes(row)) for row in rows])
            # The recorders hand RGB to OpenCV's encoder, which takes it for BGR.
            rows = rows[..., ::-1] if self.swap_red_blue else rows
        return rows[order]

    def actions(self) -> np.ndarray:
        return self._numbers("action")

    def states(self) -> np.ndarray:
        return self._numbers("observations/qpos")

    def _numbers(self, name: str) -> np.ndarray:
        with h5py.File(self.path) as file:
            return file[name][()].astype(np.float32)


class AlohaReader:
    def __init__(self, config: DataConfig) -> None:
        self._config = config

    def episodes(self) -> Iterator[Episode | Skipped]:
        for path in sorted(self._config.path.rglob("[!.]*.hdf5"), key=natural):
            name = path.relative_to(self._config.path).with_suffix("").as_posix()
            try:
                with h5py.File(path) as file:
                    yield self._episode(name, path, file)
            except (OSError, KeyError, ValueError) as error:
                yield Skipped(name, str(error))

    def _episode(self, name: str, path: Path, file: h5py.File) -> Episode:
        actions, states, cameras = file["action"][()], file["observations/qpos"], file["observations/images"]
        frames, action_dim = actions.shape
        if frames < 2 or {len(states), *map(len, cameras.values())} != {frames} or not cameras:
            raise ValueError(f"it needs two actions or more, and a state and images for each; it has {frames} actions")
        if not np.isfinite(actions).all():
            raise ValueError("some of its actions are not finite")
        labels = dict(file.attrs)
        if labels.get("success", 0) not in (0, 1):
            raise ValueError(f"its success attribute is {labels['success']!r}, and must be true or false")
        return Episode(
            name,
            frames,
            float(labels.get("fps", self._config.fps)),
            tuple(cameras),
            action_dim,
            AlohaRecording(path, self._config.swap_red_blue),
            instruction=_text(np.ravel(file["language_raw"][()])[0]) if "language_raw" in file else "",
            task=_text(labels.get("task", "")),
            success=bool(labels["success"]) if "success" in labels else None,
            checkpoint=_text(labels.get("checkpoint", "")) or None,
            policy_seed=int(labels["policy_seed"]) if "policy_seed" in labels else None,
        )


def _text(value: bytes | str) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
