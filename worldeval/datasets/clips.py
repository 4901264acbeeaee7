"""Cutting episodes into clips, by time."""

import math
from dataclasses import dataclass

import numpy as np

from worldeval import video
from worldeval.config import ClipConfig
from worldeval.records import Episode
from worldeval.store import seed_from

WAN_FPS = 16  # of the footage that Wan was pretrained on


def whole(amount: float) -> int:
    """Rounded up, but not for a rounding error."""
    return max(1, math.ceil(amount - 1e-6))


def between(steps: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The mean of the rows of `steps` from each `first` up to its `end`, and at least the one at `first`."""
    end = np.maximum(end, first + 1)
    totals = np.vstack([np.zeros_like(steps[:1]), steps.cumsum(0, dtype=np.float64)])
    return ((totals[end] - totals[first]) / (end - first)[..., None]).astype(np.float32)


@dataclass(frozen=True)
class Cutter:
    """A clip config with its blanks filled in."""

    cameras: tuple[str, ...]
    height: int
    width: int
    frames: int
    seconds_per_frame: float
    per_episode: int
    chained: bool = False  # a rollout is several clips, each of which starts where the one before it ended

    @classmethod
    def fitting(cls, config: ClipConfig, scenes: list[Episode], chunk: float | None = None) -> Cutter:
        """By default a clip is the longest scene, or in closed loop the shortest `chunk` of actions, in seconds."""
        longest, frames, seconds = max(scene.seconds for scene in scenes), config.frames, config.seconds_per_frame
        if chunk and not seconds:
            drawn = min(frames - 1, whole(chunk * min(WAN_FPS, scenes[0].fps)))
            frames, seconds = 4 * whole(drawn / 4) + 1, chunk / drawn
        seconds = seconds or longest / (frames - 1)
        cameras = config.cameras or scenes[0].cameras[:1]
        max(scenes, key=lambda scene: len(set(cameras) & set(scene.cameras))).require(cameras, "clip.cameras")
        chained = bool(chunk) or whole(longest / seconds) >= frames
        return cls(cameras, config.height, config.width, frames, seconds, config.per_episode, chained)

    @property
    def seconds(self) -> float:
        return (self.frames - 1) * self.seconds_per_frame

    def count(self, seconds: float) -> int:
        """How many clips it takes to draw so long."""
        return whole(seconds / self.seconds)

    def _from(self, starts: np.ndarray, episode: Episode) -> np.ndarray:
        """A row of frame indices for each start. A clip that outlasts the episode holds still."""
        times = starts[:, None] + np.arange(self.frames) * self.seconds_per_frame
        return np.rint(times * episode.fps).astype(int).clip(max=episode.frames - 1)

    def segments(self, episode: Episode) -> np.ndarray:
        """The clips that replay the whole episode."""
        return self._from(np.arange(self.count(episode.seconds)) * self.seconds, episode)

    def windows(self, episode: Episode) -> np.ndarray:
        """The clips to train on. The first starts the episode. For chains, the others start anywhere and cover it."""
        if not self.chained:
            last = max(episode.seconds - self.seconds, episode.seconds / 2)
            return self._from(np.linspace(0, last, self.per_episode), episode)
        count, last = max(self.per_episode, self.count(episode.seconds)), max(episode.seconds - self.seconds, 0)
        shares = np.arange(count - 1) + np.random.default_rng(seed_from(episode.digest)).random(count - 1)
        steps = np.floor(np.r_[0, shares / max(count - 1, 1)] * (round(last * episode.fps) + 1))
        return self._from(steps / episode.fps, episode)

    def glimpses(self, episode: Episode, count: int) -> np.ndarray:
        """The pixels of `count` frames from its first to its last, evenly among those that ingest has checked."""
        checked = np.union1d(self.windows(episode), [episode.frames - 1])
        return self.pixels(episode, checked[video.evenly(len(checked), count)])

    def pixels(self, episode: Episode, indices: np.ndarray) -> np.ndarray:
        """(len(indices), height, cameras x width, 3) uint8."""
        views = (episode.recording.images(camera, indices.tolist()) for camera in self.cameras)
        return np.concatenate([video.resize(view, self.height, self.width) for view in views], axis=2)


def signal(steps: np.ndarray, clips: np.ndarray, last: int) -> np.ndarray:
    """From a row for each step to (clips, frames, width): the mean of the steps that lead to each frame.

    Nothing leads to an episode's first frame, so that has the second's. `last` is the episode's last frame.
    """
    edges = np.column_stack([(2 * clips[:, 0] - clips[:, 1]).clip(0), clips])
    rows = between(steps, edges[:, :-1].clip(max=last - 1), edges[:, 1:])
    rows[clips[:, 0] == 0, 0] = rows[clips[:, 0] == 0, 1]
    return rows
