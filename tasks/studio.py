"""Making the videos that the store lacks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from worldeval import video
from worldeval.models.job import source
from worldeval.models.sampler import Sampler
from worldeval.policies import loop
from worldeval.policies.client import Client
from worldeval.records import Checkpoint, Episode
from worldeval.store import key, read_arrays, seed_from
from worldeval.tasks.encode import Encodings
from worldeval.tasks.film import Film
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import projection
from worldeval.tasks.stage import batches

VERSION = 2


class Script(NamedTuple):
    """A signal that is known beforehand, and the scene to play it in."""

    scene: Episode
    projection: str | None
    signal: Path
    clips: int


class Take(NamedTuple):
    scene: Episode
    projection: str | None
    video: Path


class Studio:
    """The world model loads when the first video is needed, and stays."""

    def __init__(self, run: Run, data: Data, encodings: Encodings, adapter: Path) -> None:
        self._run, self._data, self._encodings, self.adapter, config = run, data, encodings, adapter, run.config
        weights = run.weights_digest("transformer", "vae"), config.model.precision, run.store.digest(adapter)
        self._model = key(VERSION, weights, config.generate.identity(), data.cutter.seconds_per_frame)

    @cached_property
    def _sampler(self) -> Sampler:
        run, settings = self._run, self._run.config.generate
        negative = self._encodings.texts[settings.negative_prompt]
        return Sampler(run.weights, run.config.model.precision, self.adapter, settings, negative)

    def _start(self, scene: Episode) -> list[Path]:
        return [self._encodings.starts[scene.digest], self._encodings.texts[scene.instruction]]

    def _seed(self, scene: Episode) -> int:
        """The noise is the scene's, so every checkpoint meets the same."""
        return seed_from(self._run.config.seed, scene.digest)

    def _take(self, scene: Episode, told: str | None, driven_by: object) -> Take:
        start = [path.stem for path in self._start(scene)], self._seed(scene)
        return Take(scene, told, self._run.store.path("videos", key(self._model, start, told, driven_by), ".mp4"))

    def _missing(self, takes: list[Take], lengths: Sequence[object], of: str) -> Iterator[Sequence[Take]]:
        """In batches whose videos are as long as each other."""
        alike: dict[object, dict[Path, Take]] = defaultdict(dict)
        for take, length in zip(takes, lengths, strict=True):
            if self._run.store.needs("generate", take.video):
                alike[length, take.projection][take.video] = take
        for own in alike.values():
            size = self._run.config.generate.batch_size
            yield from batches(list(own.values()), size, f"Generating the videos of {of}")

    @contextmanager
    def _film(self, batch: Sequence[Take]) -> Iterator[Film]:
        scenes, fps = [each.scene for each in batch], 1 / self._data.cutter.seconds_per_frame
        with ExitStack() as files:
            sinks = [files.enter_context(video.writing(each.video, fps)) for each in batch]
            starts, seeds = list(map(self._start, scenes)), list(map(self._seed, scenes))
            yield Film(self._sampler, starts, seeds, batch[0].projection, sinks)

    def play(self, scripts: list[Script], of: str) -> list[Path]:
        takes = [self._take(scene, told, signal.stem if told else clips) for scene, told, signal, clips in scripts]
        signals = {take.video: script.signal for take, script in zip(takes, scripts, strict=True)}
        for batch in self._missing(takes, [each.clips for each in scripts], of):
            with self._film(batch) as film:
                for clip in np.stack([read_arrays(signals[each.video])[source(each.projection)] for each in batch], 1):
                    film.extend(clip[:, 1:])
        return [each.video for each in takes]

    def closed_loop(self, checkpoint: Checkpoint, client: Client) -> list[Path]:
        """A video for each scene."""
        data, asked, signal = self._data, client.identity(checkpoint), self._run.config.signal
        lengths = [(scene.fps, data.horizons[scene.task]) for scene in data.scenes]
        bodies = {fps: key([each.tobytes().hex() for each in vars(body).values()]) for fps, body in data.bodies.items()}
        told = projection(signal, checkpoint.policy)
        takes = [
            self._take(scene, told, (asked, scene.policy_seed, bodies[scene.fps], length))
            for scene, length in zip(data.scenes, lengths, strict=True)
        ]
        for batch in self._missing(takes, lengths, checkpoint.label):
            client.load(checkpoint)
            scenes = [each.scene for each in batch]
            body, seconds = data.bodies[scenes[0].fps], data.horizons[scenes[0].task]
            with self._film(batch) as film:
                loop.drive(client, scenes, data.cutter, body, seconds, signal, film.extend)
        return [each.video for each in takes]
