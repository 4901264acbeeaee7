"""Reading LeRobot datasets: v2.0 and v2.1, with files for each episode, and v3.0, with many episodes to a file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from worldeval import limits, names, video
from worldeval.config import ActionsConfig, DataConfig
from worldeval.datasets.guard import READ_FAULTS
from worldeval.datasets.lerobot_meta import Listed, Meta
from worldeval.datasets.parquet import ParquetRecording, numbers, rows
from worldeval.errors import WorldEvalError
from worldeval.records import Episode, Skipped

SUCCESS = ("next.success", "success", "is_success")


class LeRobotReader:
    def __init__(self, config: DataConfig) -> None:
        self._config, self._count = config, cache(video.whole_frames)
        try:
            self._meta = meta = Meta(config.path.resolve())
            self._fps = float(meta.info["fps"])
            self._actions = config.action_keys or meta.keys("action", "action", "action_keys")
            self._states = config.state_keys or meta.keys("observation.state", "state|qpos", "state_keys")
            kinds = {name: each["dtype"] for name, each in meta.features.items()}
            self._pictures = {names.camera(name): name for name, kind in kinds.items() if kind == "image"}
            declared = [name for name, kind in kinds.items() if kind == "video"]
            self._videos = [
                name for name in declared if any(meta.file("video_path", row, name).exists() for row in meta.episodes)
            ]
        except READ_FAULTS as error:
            raise WorldEvalError(f"Cannot read {config.path} as a LeRobot dataset: {error!r}") from error
        self._absent = [name for name in declared if name not in self._videos]
        self._meaning = ActionsConfig(names=meta.names(self._actions))
        self.format = f"lerobot_v{meta.version}"

    def episodes(self) -> Iterator[Episode | Skipped | str]:
        yield from (f"The camera {names.camera(name)} is declared and has no files." for name in self._absent)
        for row in self._meta.episodes:
            name = f"episode_{row['episode_index']}"
            try:
                yield self._episode(name, row)
            except READ_FAULTS as error:
                yield Skipped(name, str(error))

    @cached_property
    def _homes(self) -> dict[int, Path]:
        """The data file that really holds each episode."""
        homes: dict[int, Path] = {}
        for file in sorted(self._meta.root.glob("data/**/[!.]*.parquet")):
            with suppress(*READ_FAULTS):
                held = numbers(pq.read_table(file, columns=["episode_index"]), ("episode_index",), np.int64)
                homes |= dict.fromkeys(np.unique(held).tolist(), file)
        return homes

    def _rows(self, row: Listed) -> tuple[Path, pa.Table]:
        episode, columns = row["episode_index"], (*self._actions, *self._states, *SUCCESS, "task_index")
        limits.require_length(row.get("length", 0))
        table = self._meta.file("data_path", row)
        if not (table.exists() and len(rows(table, episode, columns))):  # the listed index may be stale
            table = self._homes.get(episode, table)
        found = rows(table, episode, columns)
        if len(found) != row.get("length", len(found)) or len(found) < 2:
            raise ValueError(f"it is listed with {row.get('length')} frames, and {table.name} has {len(found)} rows")
        if missing := [key for key in (*self._actions, *self._states) if key not in found.column_names]:
            keys = ", ".join(pq.read_schema(table).names)
            raise ValueError(f"it has no {missing[0]}; set action_keys and state_keys from {keys}")
        return table, found

    @cached_property
    def _spans(self) -> dict[Path, dict[int, int]]:
        """For each video file, the lengths of the episodes in it."""
        spans: dict[Path, dict[int, int]] = defaultdict(dict)
        for row in self._meta.episodes:
            for feature in self._videos:
                spans[self._meta.file("video_path", row, feature)][row["episode_index"]] = row.get("length", 0)
        return spans

    def _video(self, row: Listed, feature: str, frames: int) -> tuple[Path, float]:
        path = self._meta.file("video_path", row, feature)
        count, start = self._count(path), row.get(f"videos/{feature}/from_timestamp")
        if start is None:
            lengths = self._spans[path]
            if len(lengths) > 1 and sum(lengths.values()) != count:
                raise ValueError(f"nothing says where it starts in {path.name}: from_timestamp is missing")
            start = sum(length for episode, length in lengths.items() if episode < row["episode_index"]) / self._fps
        if round(start * self._fps) + frames > count:
            raise ValueError(f"it runs past the end of {path.relative_to(self._meta.root)}, which has {count} frames")
        return path, start

    def _episode(self, name: str, row: Listed) -> Episode:
        table, found = self._rows(row)
        actions = numbers(found, self._actions)
        if not np.isfinite(actions).all():
            raise ValueError("some of its actions are not finite")
        videos = {names.camera(feature): self._video(row, feature, len(found)) for feature in self._videos}
        if not (cameras := (*videos, *self._pictures)):
            raise ValueError("no camera has pictures")
        labels = tuple(column for column in SUCCESS if column in found.column_names)
        index = int(numbers(found, ("task_index",))[0, 0]) if "task_index" in found.column_names else -1
        listed = next(iter(np.ravel(row.get("tasks") or row.get("task") or [])), "")
        flip = bool(self._config.upside_down)
        parts = self._fps, self._actions, self._states, flip, videos, self._pictures
        return Episode(
            name,
            len(found),
            self._config.fps or self._fps,
            cameras,
            actions.shape[1],
            ParquetRecording(table, row["episode_index"], *parts),
            instruction=str(self._meta.tasks.get(index) or listed or ""),
            success=bool(numbers(found, labels).any()) if labels else None,
            actions=self._meaning,
        )
