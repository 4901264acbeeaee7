"""What the `meta` folder of a LeRobot dataset says, in any version and from home-made recorders."""

import json
import os
import re
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from worldeval.errors import WorldEvalError

Listed = dict[str, Any]  # an episode's row


def _lines(path: Path) -> list[Listed]:
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [json.loads(line) for line in lines if line.strip()]


class Meta:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.info = json.loads((root / "meta/info.json").read_bytes())
        self.features: dict[str, dict[str, Any]] = self.info["features"]
        tables = sorted(root.glob("meta/episodes/**/[!.]*.parquet"))
        self.version = 3 if tables else 2
        listed = [] if tables else _lines(root / "meta/episodes.jsonl")
        for file in tables:
            columns = [name for name in pq.read_schema(file).names if not name.startswith("stats/")]
            listed += pq.read_table(file, columns=columns).to_pylist()
        if not listed:
            raise ValueError("it lists no episodes in meta/episodes or meta/episodes.jsonl")
        self.episodes = sorted(listed, key=lambda row: row["episode_index"])
        tasks = root / "meta/tasks.parquet"
        rows = pq.read_table(tasks).to_pylist() if tasks.exists() else _lines(tasks.with_suffix(".jsonl"))
        self.tasks = {row.get("task_index"): row.get("task", row.get("__index_level_0__")) for row in rows}

    def keys(self, usual: str, pattern: str, setting: str) -> tuple[str, ...]:
        """The feature of the usual name, or else the only one whose name fits."""
        numeric = [name for name, each in self.features.items() if each["dtype"] not in ("video", "image", "string")]
        fitting = [usual] if usual in numeric else [name for name in numeric if re.search(pattern, name, re.I)]
        if len(fitting) != 1:
            raise WorldEvalError(f"{self.root} has no `{usual}`. Set {setting} from its keys: {', '.join(numeric)}.")
        return tuple(fitting)

    def names(self, keys: tuple[str, ...]) -> tuple[str, ...]:
        """Of the dimensions of those features, where each has one."""
        found: list[object] = []
        for key in keys:
            names = self.features.get(key, {}).get("names") or []
            names = [name for group in names.values() for name in group] if isinstance(names, dict) else names
            if [len(names)] != self.features.get(key, {}).get("shape"):
                return ()
            found += names
        return tuple(map(str, found))

    def file(self, template: str, row: Listed, feature: str = "") -> Path:
        """An episode's data file, or its video of a feature."""
        episode, prefix = row["episode_index"], f"videos/{feature}" if feature else "data"
        chunk = row.get(f"{prefix}/chunk_index", episode // self.info.get("chunks_size", 1000) * (self.version == 2))
        fields = dict.fromkeys(("chunk_index", "episode_chunk", "chunk"), chunk)
        fields |= dict.fromkeys(("episode_index", "episode_id", "episode"), episode)
        fields |= dict.fromkeys(("video_key", "image_key", "camera_key", "camera"), feature)
        fields["file_index"] = row.get(f"{prefix}/file_index", episode * (self.version == 2))
        if re.search(r"\{(?!\w+(:\d{0,2}d?)?\})", str(self.info.get(template))):  # a width can ask for gigabytes
            raise ValueError(f"info.json's {template} has a field that is not like {{episode_index:06d}}")
        try:
            path = Path(os.path.normpath(self.root / self.info[template].format(**fields)))
        except (KeyError, AttributeError) as error:
            raise ValueError(f"info.json's {template} is missing or has a field other than {list(fields)}") from error
        if not path.is_relative_to(self.root):
            raise ValueError(f"info.json's {template} leads out of the dataset")
        return path
