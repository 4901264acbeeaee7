"""Telling that an entry of the store was damaged after it was written, so that it is made again and not believed."""

import re
import uuid
import zlib
from pathlib import Path

import av
from safetensors import SafetensorError, safe_open

from worldeval import video
from worldeval.progress import say
from worldeval.store import read_json

FORGOTTEN = "-" * 8


def _files(entry: Path) -> list[Path]:
    return sorted(filter(Path.is_file, entry.rglob("[!.]*"))) if entry.is_dir() else [entry]


def _checksum(entry: Path) -> str:
    found = 0
    for file in _files(entry):
        found = zlib.crc32(file.read_bytes(), found)
    return f"{found:08x}"


def _opens(file: Path) -> bool:
    try:
        if file.suffix == ".mp4":
            return 0 < video.whole_frames(file) == video.timing(file)[0]
        if file.suffix == ".safetensors":
            safe_open(file, "numpy")
        elif file.suffix == ".json":
            read_json(file)
    except ValueError, IndexError, SafetensorError, av.FFmpegError:
        return False
    return True


class Checksums:
    """A run notes them as it ends. What a killed run wrote has none, and is sound if its files open whole."""

    def __init__(self, store: Path) -> None:
        # Only ever appended to, so that a crash or another project on the same store costs one line at most.
        self._journal = store / "checksums.txt"
        lines = self._journal.read_text(errors="replace") if self._journal.exists() else ""
        self._noted: dict[str, str] = dict(re.findall(r"^(\S+) (\S{8})$", lines, re.MULTILINE))
        self._matched: dict[Path, int] = {}  # with the time of writing

    def _note(self, checksums: dict[str, str]) -> None:
        if checksums:
            with self._journal.open("a") as file:
                file.write("\n" + "".join(f"{name} {each}\n" for name, each in checksums.items()))

    def vet(self, entry: Path) -> None:
        """A damaged entry is moved aside."""
        noted = self._noted.get(name := _name(entry), FORGOTTEN)
        if entry.exists():
            if noted == FORGOTTEN and all(map(_opens, _files(entry))):
                return
            if noted == _checksum(entry):
                self._matched[entry] = entry.stat().st_mtime_ns
                return
            say(f"{entry} is damaged, so it is made again.")
            entry.rename(entry.with_name(f".damaged-{uuid.uuid4().hex}"))
        if noted != FORGOTTEN:
            self._note({name: FORGOTTEN})

    def seal(self, entries: set[Path]) -> None:
        written = (each for each in entries if each.exists() and self._matched.get(each) != each.stat().st_mtime_ns)
        self._note({_name(each): _checksum(each) for each in written})


def _name(entry: Path) -> str:
    return f"{entry.parts[-3]}/{entry.name}"
