"""The store: each stage's output, under a hash of what determines it.

Skipping finished work and resuming after a crash are both this one mechanism. An entry that exists is whole.
"""

import hashlib
import json
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python
from safetensors.numpy import load_file, save

from worldeval.errors import WorldEvalError

Arrays = dict[str, np.ndarray]
FORMAT = 1  # of the store, adapters, the ledger and results
MANIFEST = "store.txt"  # in a folder of results: the entries that its run used


def key(*parts: object) -> str:
    """A hash of content, settings and a stage's version. Never pass a path, a time or a worker count."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=to_jsonable_python).encode()).hexdigest()[:32]


def seed_from(*parts: object) -> int:
    return int(key(*parts)[:8], 16) >> 1


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        if scratch.is_dir() and not scratch.is_symlink():
            shutil.rmtree(scratch)
        else:
            scratch.unlink(missing_ok=True)


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def read_arrays(path: Path) -> Arrays:
    return load_file(path)


def write_json(path: Path, value: object) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, allow_nan=False, default=to_jsonable_python), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        version = int((found := read_json(path))["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise WorldEvalError(f"{path} is damaged. Bring it back from a backup, or move it away.") from error
    if version > FORMAT:
        raise WorldEvalError(
            f"{path} has format {version}, and this WorldEval reads up to {FORMAT}. Upgrade WorldEval."
        )
    return found


class Store:
    """Also notes the entries that one run used, and counts, for each stage, those that it computed and found."""

    def __init__(self, root: Path, vet: Callable[[Path], None] = lambda entry: None) -> None:
        """`vet` is shown each entry before its first use."""
        self.root, self._vet = root, vet
        if not (marker := root / "format.json").exists():
            write_json(marker, {"format_version": FORMAT})
        read_versioned(marker)
        self.used: set[Path] = set()
        self._found: dict[str, dict[Path, bool]] = {}
        self._charged: str | None = None

    @contextmanager
    def charging(self, stage: str) -> Iterator[None]:
        """Count all work as this stage's, whichever stage's code does it."""
        self._charged = stage
        try:
            yield
        finally:
            self._charged = None

    def path(self, kind: str, name: str, suffix: str = ".safetensors") -> Path:
        if (path := self.root.joinpath(kind, name[:2], name + suffix)) not in self.used:
            self._vet(path)
            self.used.add(path)
        return path

    def needs(self, stage: str, path: Path) -> bool:
        """Whether `stage` has yet to compute the entry at `path`."""
        found = path.exists()
        self._found.setdefault(self._charged or stage, {}).setdefault(path, found)
        return not found

    def manifest(self) -> str:
        return "".join(sorted(f"{each.relative_to(self.root).as_posix()}\n" for each in self.used))

    def work(self, stage: str) -> dict[str, int]:
        found = self._found.get(stage, {}).values()
        return {"computed": len(found) - sum(found), "cached": sum(found)}

    def digest(self, path: Path) -> str:
        """A hash of the content of a file or a folder. A file is read again only once it has been touched."""
        if path.is_dir():
            files = sorted(file for file in path.rglob("*") if file.is_file())
            return key([(file.relative_to(path).as_posix(), self.digest(file)) for file in files])
        stat = path.stat()
        memo = self.path("digests", key(stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns), ".json")
        if not memo.exists():
            with path.open("rb") as file:
                write_json(memo, hashlib.file_digest(file, "sha256").hexdigest())
        return read_json(memo)
