"""Cutting episodes into clips, by time."""

from dataclasses import dataclass

import numpy as np

from worldeval import video
from worldeval.config import ClipConfig
from worldeval.errors import WorldEvalError
from worldeval.records import Episode


@dataclass(frozen=True)
class Cutter:
    """A clip config with its blanks filled in."""

    cameras: tuple[str, ...]
    height: int
    width: int
    frames: int
    seconds_per_frame: float
    per_episode: int

    @classmethod
    def fitting(cls, config: ClipConfig, scenes: list[Episode]) -> "Cutter":
        """A replayed scene is one clip, and a clip that ended before the task did would be judged a failure."""
        longest = max(scenes, key=lambda scene: scene.seconds)
        least = longest.seconds / (config.frames - 1)
        seconds = config.seconds_per_frame or least
        if seconds < least - 1e-9:
            raise WorldEvalError(
                f"The scene {longest.name} lasts {longest.seconds:.1f} s, longer than a clip. "
                f"Raise clip.frames, or raise clip.seconds_per_frame to {np.ceil(least * 1000) / 1000}."
            )
        cameras = config.cameras or scenes[0].cameras[:1]
        max(scenes, key=lambda scene: len(set(cameras) & set(scene.cameras))).require(cameras, "clip.cameras")
        return cls(cameras, config.height, config.width, config.frames, seconds, config.per_episode)

    def windows(self, episode: Episode) -> np.ndarray:
        """(per_episode, frames) frame indices. The first clip starts the episode; one that outlasts it holds still."""
        offsets = np.arange(self.frames) * self.seconds_per_frame
        starts = np.linspace(0, max(episode.seconds - offsets[-1], episode.seconds / 2), self.per_episode)
        return np.rint((starts[:, None] + offsets) * episode.fps).astype(int).clip(max=episode.frames - 1)

    def pixels(self, episode: Episode, indices: np.ndarray) -> np.ndarray:
        """(len(indices), height, cameras x width, 3) uint8."""
        views = (episode.recording.images(camera, indices.tolist()) for camera in self.cameras)
        return np.concatenate([video.resize(view, self.height, self.width) for view in views], axis=2)

    def clip(self, episode: Episode) -> np.ndarray:
        """The pixels of the first clip."""
        return self.pixels(episode, self.windows(episode)[0])

    def signal(self, episode: Episode, steps: np.ndarray) -> np.ndarray:
        """From a row for each step to (per_episode, frames - 1, width): the mean between each frame and the next."""
        windows = self.windows(episode)
        first = windows[:, :-1].clip(max=episode.frames - 2)
        end = np.maximum(windows[:, 1:], first + 1)
        totals = np.vstack([np.zeros_like(steps[:1]), steps.cumsum(0, dtype=np.float64)])
        return ((totals[end] - totals[first]) / (end - first)[..., None]).astype(np.float32)
