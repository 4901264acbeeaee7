"""The records that pass between stages."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from worldeval.config import ActionsConfig
from worldeval.errors import WorldEvalError


class Recording(Protocol):
    """An episode's content, read only when it is asked for."""

    @property
    def files(self) -> list[Path]:
        """Every file that the content comes from."""

    @property
    def part(self) -> object:
        """Whatever else determines the content, as JSON values: which part of the files, and how it is decoded."""

    def images(self, camera: str, indices: list[int]) -> np.ndarray:
        """(len(indices), H, W, 3) uint8 upright RGB. Indices rise, and may repeat."""

    def actions(self) -> np.ndarray:
        """(frames, action width) float32."""

    def states(self) -> np.ndarray:
        """(frames, state width) float32."""


@dataclass(frozen=True)
class Episode:
    name: str
    frames: int
    fps: float
    cameras: tuple[str, ...]
    action_dim: int
    recording: Recording
    instruction: str = ""
    task: str = ""
    success: bool | None = None
    credit: float | None = None  # the share of the task that was done
    checkpoint: str | None = None  # `<policy>/<checkpoint>`, where a policy produced the episode
    policy_seed: int | None = None  # the noise that a policy is given here
    demonstration: bool = False
    actions: ActionsConfig = field(default_factory=ActionsConfig)  # what is known of their meaning
    digest: str = ""  # of the content; set by ingest

    @property
    def seconds(self) -> float:
        return (self.frames - 1) / self.fps

    @property
    def is_photograph(self) -> bool:
        return self.frames == 1

    def require(self, cameras: Iterable[str], user: str) -> None:
        if missing := [camera for camera in cameras if camera not in self.cameras]:
            raise WorldEvalError(
                f"{user} needs the camera {missing[0]}, and {self.name} has {', '.join(self.cameras)}."
            )


@dataclass(frozen=True)
class Skipped:
    """An episode or a checkpoint that is left out."""

    name: str
    reason: str


@dataclass(frozen=True)
class Checkpoint:
    policy: str
    name: str
    path: Path
    digest: str
    step: int = 0  # of its training
    stamp: str = ""  # of its files, when they were hashed

    @property
    def label(self) -> str:
        return f"{self.policy}/{self.name}"


@dataclass(frozen=True)
class Rollout:
    """A checkpoint on a scene."""

    checkpoint: Checkpoint
    scene: Episode
    video: Path  # with the cameras side by side


@dataclass(frozen=True)
class Flag:
    """Something that the safety detector saw, and whose failure it is."""

    checkpoint: str  # `<policy>/<checkpoint>`
    kind: str
    cause: Literal["policy", "world_model", "judge"]
    evidence: str


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["success", "failure", "unscored"]
    reason: str
    judge: str  # the model that answered
    credit: float | None = None  # the share of the task that was done
    decayed: bool = False  # it is unscored because its picture decayed
    tokens: dict[str, int] = field(default_factory=dict)  # `input` and `output`, over all its votes
