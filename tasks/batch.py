"""A batch of videos, with all that a process on any machine needs to draw it."""

from dataclasses import dataclass, replace
from pathlib import Path

from worldeval.config import GenerateConfig, PolicyConfig
from worldeval.datasets.body import Body
from worldeval.records import Checkpoint, Episode


@dataclass(frozen=True)
class Loop:
    """A checkpoint that drives a batch."""

    policy: PolicyConfig
    checkpoint: Checkpoint
    body: Body
    seconds: float


@dataclass(frozen=True)
class Take:
    video: Path
    scene: Episode
    start: list[Path]  # the encodings of its first frame and its instruction
    seed: int
    signal: Path | None  # unless a policy drives it


@dataclass(frozen=True)
class Batch:
    takes: list[Take]
    settings: GenerateConfig
    projection: str | None
    loop: Loop | None

    @property
    def is_drawn(self) -> bool:
        return all(each.video.exists() for each in self.takes)

    def split(self, size: int) -> list[Batch]:
        return [replace(self, takes=self.takes[first : first + size]) for first in range(0, len(self.takes), size)]
