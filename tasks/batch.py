"""A batch of videos, with all that a process on any machine needs to draw it."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from worldeval import video
from worldeval.config import Config, PolicyConfig
from worldeval.datasets.body import Body
from worldeval.datasets.clips import Cutter
from worldeval.models import gpus
from worldeval.models.job import source
from worldeval.models.sampler import Sampler
from worldeval.policies import loop
from worldeval.policies.client import Client
from worldeval.records import Checkpoint, Episode
from worldeval.store import read_arrays
from worldeval.tasks.film import Film


@dataclass(frozen=True)
class Loop:
    """A checkpoint that drives a batch."""

    policy: PolicyConfig
    checkpoint: Checkpoint
    scenes: list[Episode]
    body: Body
    seconds: float


@dataclass(frozen=True)
class Batch:
    videos: list[Path]
    starts: list[list[Path]]
    seeds: list[int]
    projection: str | None
    driver: list[Path] | Loop  # a file of signals for each video, or a policy

    @property
    def is_drawn(self) -> bool:
        return all(each.exists() for each in self.videos)


@dataclass(frozen=True)
class Rig:
    """The world model loads when the first video is needed, and stays."""

    config: Config
    weights: Path
    adapter: Path
    negative: Path
    cutter: Cutter

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.weights, self.config.model.precision, self.adapter, self.config.generate, self.negative)

    def draw(self, batch: Batch, client: Client | None) -> dict[Path, gpus.Cost]:
        """What each video cost."""
        cost: gpus.Cost = {}
        with gpus.timed(cost), ExitStack() as files:
            sinks = [
                files.enter_context(video.writing(each, 1 / self.cutter.seconds_per_frame)) for each in batch.videos
            ]
            film = Film(self._sampler, batch.starts, batch.seeds, batch.projection, sinks)
            if isinstance(by := batch.driver, Loop):
                assert client
                client.load(by.checkpoint)
                loop.drive(client, by.scenes, self.cutter, by.body, by.seconds, self.config.signal, film.extend)
            else:
                for clip in np.stack([read_arrays(each)[source(batch.projection)] for each in by], 1):
                    film.extend(clip[:, 1:])
        return {each: {name: amount / len(batch.videos) for name, amount in cost.items()} for each in batch.videos}
