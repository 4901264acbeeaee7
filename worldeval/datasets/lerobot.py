"""LeRobot v3: many episodes to a Parquet file, and to a video file for each camera."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from worldeval import video
from worldeval.config import DataConfig
from worldeval.errors import WorldEvalError
from worldeval.records import Episode, Skipped

IMAGES = "observation.images."


def _rows(table: Path, episode: int, columns: list[str]) -> pa.Table:
    rows = pq.read_table(table, columns=["frame_index", *columns], filters=[("episode_index", "=", episode)])
    return rows.sort_by("frame_index")


def _numbers(rows: pa.Table, column: str) -> np.ndarray:
    return np.array(rows[column].to_pylist(), np.float32).reshape(len(rows), -1)


@dataclass(frozen=True)
class LeRobotRecording:
    table: Path
    episode: int
    fps: float
    videos: dict[str, tuple[Path, float]]  # by camera: the file, and the second at which the episode starts in it

    @property
    def files(self) -> list[Path]:
        return [self.table, *(path for path, _ in self.videos.values())]

    @property
    def part(self) -> object:
        return self.episode, {camera: start for camera, (_, start) in self.videos.items()}

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        path, start = self.videos[camera]
        return video.read_at(path, [start + index / self.fps for index in indices], self.fps)

    def actions(self) -> np.ndarray:
        return _numbers(_rows(self.table, self.episode, ["action"]), "action")

    def states(self) -> np.ndarray:
        return _numbers(_rows(self.table, self.episode, ["observation.state"]), "observation.state")


class LeRobotReader:
    def __init__(self, config: DataConfig) -> None:
        self._root = config.path
        self._timing = cache(video.timing)
        try:
            self._info = json.loads((self._root / "meta/info.json").read_bytes())
            if not self._info["codebase_version"].startswith("v3"):
                raise ValueError(f"it is {self._info['codebase_version']}; LeRobot's own script converts it to v3")
            self._fps = float(self._info["fps"])
            self._videos = [name for name, each in self._info["features"].items() if each["dtype"] == "video"]
            if not self._videos:
                raise ValueError("none of its features is a video")
            self._listed = [
                row
                for file in sorted(self._root.glob("meta/episodes/*/[!.]*.parquet"))
                for row in pq.read_table(file, columns=self._columns(file)).to_pylist()
            ]
        except (OSError, KeyError, ValueError) as error:
            raise WorldEvalError(f"Cannot read {self._root} as LeRobot v3: {error}") from error

    @staticmethod
    def _columns(file: Path) -> list[str]:
        return [name for name in pq.read_schema(file).names if not name.startswith("stats/")]

    def episodes(self) -> Iterator[Episode | Skipped]:
        for row in sorted(self._listed, key=lambda row: row["episode_index"]):
            name = f"episode_{row['episode_index']}"
            try:
                yield self._episode(name, row)
            except (OSError, KeyError, ValueError, av.FFmpegError) as error:
                yield Skipped(name, str(error))

    def _file(self, template: str, row: dict[str, Any], prefix: str, **more: str) -> Path:
        indices = {index: row[f"{prefix}/{index}"] for index in ("chunk_index", "file_index")}
        return self._root / self._info[template].format(**indices, **more)

    def _episode(self, name: str, row: dict[str, Any]) -> Episode:
        table, frames = self._file("data_path", row, "data"), row["length"]
        labels = ["next.success"] if "next.success" in self._info["features"] else []
        rows = _rows(table, row["episode_index"], ["action", "observation.state", *labels])
        if len(rows) != frames or frames < 2:
            raise ValueError(f"it is listed with {frames} frames and has {len(rows)} rows; it needs two or more")
        actions = _numbers(rows, "action")
        if not np.isfinite(actions).all():
            raise ValueError("some of its actions are not finite")
        videos = {}
        for feature in self._videos:
            path = self._file("video_path", row, f"videos/{feature}", video_key=feature)
            start = row[f"videos/{feature}/from_timestamp"]
            if round(start * self._fps) + frames > self._timing(path)[0]:
                raise ValueError(f"it runs past the end of {path.relative_to(self._root)}")
            videos[feature.removeprefix(IMAGES)] = (path, start)
        return Episode(
            name,
            frames,
            self._fps,
            tuple(videos),
            actions.shape[1],
            LeRobotRecording(table, row["episode_index"], self._fps, videos),
            instruction=next(iter(row["tasks"] or ()), None) or "",
            success=bool(_numbers(rows, "next.success").any()) if labels else None,
        )
