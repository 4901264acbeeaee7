"""An episode in LeRobot's files: rows of a Parquet file, and frames of a video or of that file."""

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from worldeval import video

ORDER = ("episode_index", "frame_index")


@lru_cache(maxsize=1)  # neighbouring episodes share a file
def _table(path: Path, written: int, columns: tuple[str, ...]) -> pa.Table:
    with pq.ParquetFile(path) as file:
        table = file.read([name for name in (*ORDER, *columns) if name in file.schema_arrow.names], use_threads=False)
    return table.append_column("row", pa.array(np.arange(len(table))))


def rows(path: Path, episode: int, columns: tuple[str, ...]) -> pa.Table:
    """An episode's rows in order, with those of the columns that the file has, and `row`, their place in the file."""
    table = _table(path, path.stat().st_mtime_ns, columns)
    if "episode_index" in table.column_names:
        table = table.take(np.flatnonzero(numbers(table, ("episode_index",), np.int64) == episode))
    if "frame_index" in table.column_names and len(table):
        table = table.take(np.argsort(numbers(table, ("frame_index",), np.int64)[:, 0], kind="stable"))
    return table


def numbers(table: pa.Table, columns: tuple[str, ...], kind: type = np.float32) -> np.ndarray:
    """(rows, the columns' widths together)."""
    parts: list[np.ndarray] = [np.empty((len(table), 0), kind)]
    for column in columns:
        values = pc.list_flatten(table[column], recursive=True) if table[column].type.num_fields else table[column]
        parts.append(values.to_numpy().astype(kind).reshape(len(table), -1 if len(table) else 1))
    return np.hstack(parts)


@dataclass(frozen=True)
class ParquetRecording:
    table: Path
    episode: int
    fps: float
    action_keys: tuple[str, ...]
    state_keys: tuple[str, ...]
    upside_down: bool
    videos: dict[str, tuple[Path, float]]  # by camera: the file, and the second at which the episode starts in it
    pictures: dict[str, str]  # by camera, the column of the table

    @property
    def files(self) -> list[Path]:
        return [self.table, *(path for path, _ in self.videos.values())]

    @property
    def part(self) -> object:
        return vars(self) | {"table": None, "videos": {camera: start for camera, (_, start) in self.videos.items()}}

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        if camera in self.videos:
            frames = video.read_from(*self.videos[camera], indices, self.fps)
        else:
            frames = self._pictures(self.pictures[camera], indices)
        return frames[:, ::-1].copy() if self.upside_down else frames

    def _pictures(self, column: str, indices: list[int]) -> np.ndarray:
        wanted = rows(self.table, self.episode, ())["row"].to_numpy()[indices]
        found: dict[int, bytes] = {}
        first = 0
        with pq.ParquetFile(self.table) as file:
            for group in range(file.num_row_groups):
                end = first + file.metadata.row_group(group).num_rows
                if own := [row for row in wanted if first <= row < end]:
                    cells = file.read_row_group(group, [column])[column]
                    found |= {row: cells[row - first]["bytes"].as_py() for row in own}
                first = end
        return np.stack([video.picture(io.BytesIO(found[row])) for row in wanted])

    def actions(self) -> np.ndarray:
        return numbers(rows(self.table, self.episode, self.action_keys + self.state_keys), self.action_keys)

    def states(self) -> np.ndarray:
        return numbers(rows(self.table, self.episode, self.action_keys + self.state_keys), self.state_keys)
