"""Generate: a video of every checkpoint on every scene."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np

from worldeval import video
from worldeval.models.sampler import Sampler
from worldeval.policies import loop
from worldeval.policies.client import Client, connect
from worldeval.records import Checkpoint, Episode, Rollout
from worldeval.store import key, read_arrays, seed_from
from worldeval.tasks.encode import Encodings
from worldeval.tasks.film import Film
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals, projection, vet
from worldeval.tasks.stage import batches, stage

VERSION = 2


class Studio:
    """Makes the videos that the store lacks. The world model loads when the first is needed, and stays."""

    def __init__(self, run: Run, data: Data, encodings: Encodings, adapter: Path) -> None:
        self._run, self._data, self._encodings, self._adapter = run, data, encodings, adapter
        self._signal, config = run.config.signal, run.config
        weights = run.weights_digest("transformer", "vae"), config.model.precision, run.store.digest(adapter)
        self._model = key(VERSION, weights, config.generate.identity(), data.cutter.seconds_per_frame)

    @cached_property
    def _sampler(self) -> Sampler:
        run, settings = self._run, self._run.config.generate
        negative = self._encodings.texts[settings.negative_prompt]
        return Sampler(run.weights, run.config.model.precision, self._adapter, settings, negative)

    def _start(self, scene: Episode) -> list[Path]:
        return [self._encodings.starts[scene.digest], self._encodings.texts[scene.instruction]]

    def _seed(self, scene: Episode) -> int:
        """The noise is the scene's, so every checkpoint meets the same."""
        return seed_from(self._run.config.seed, scene.digest)

    def _projection(self, checkpoint: Checkpoint) -> str | None:
        return None if self._signal == "none" else projection(self._signal, checkpoint.policy)

    def _rollout(self, checkpoint: Checkpoint, scene: Episode, driven_by: object) -> Rollout:
        start = [path.stem for path in self._start(scene)], self._seed(scene)
        name = key(self._model, start, self._projection(checkpoint), driven_by)
        return Rollout(checkpoint, scene, self._run.store.path("videos", name, ".mp4"))

    def _missing(self, rollouts: list[Rollout], lengths: Sequence[object]) -> Iterator[Sequence[Rollout]]:
        """In batches whose rollouts are as long as each other."""
        alike: dict[object, dict[Path, Rollout]] = defaultdict(dict)
        for rollout, length in zip(rollouts, lengths, strict=True):
            if self._run.store.needs("generate", rollout.video):
                alike[length][rollout.video] = rollout
        for own in alike.values():
            doing = f"Generating the videos of {rollouts[0].checkpoint.label}"
            yield from batches(list(own.values()), self._run.config.generate.batch_size, doing)

    @contextmanager
    def _film(self, batch: Sequence[Rollout]) -> Iterator[Film]:
        scenes, fps = [each.scene for each in batch], 1 / self._data.cutter.seconds_per_frame
        with ExitStack() as files:
            sinks = [files.enter_context(video.writing(each.video, fps)) for each in batch]
            starts, seeds = list(map(self._start, scenes)), list(map(self._seed, scenes))
            yield Film(self._sampler, starts, seeds, self._projection(batch[0].checkpoint), sinks)

    def replay(self, checkpoint: Checkpoint, files: list[Path]) -> list[Rollout]:
        """`files` hold what the checkpoint answered to each scene's recording."""
        scenes, kind = self._data.scenes, "action" if self._signal == "none" else self._signal
        lengths = [self._data.cutter.count(scene.seconds) for scene in scenes]
        told = lengths if self._signal == "none" else [file.stem for file in files]
        rollouts = [self._rollout(checkpoint, *each) for each in zip(scenes, told, strict=True)]
        signals = {rollout.video: file for rollout, file in zip(rollouts, files, strict=True)}
        for batch in self._missing(rollouts, lengths):
            with self._film(batch) as film:
                for clip in np.stack([read_arrays(signals[each.video])[kind] for each in batch], axis=1):
                    film.extend(clip[:, 1:])
        return rollouts

    def closed_loop(self, checkpoint: Checkpoint, client: Client) -> list[Rollout]:
        data, asked = self._data, client.identity(checkpoint)
        lengths = [(scene.fps, data.horizons[scene.task]) for scene in data.scenes]
        bodies = {fps: key([each.tobytes().hex() for each in vars(body).values()]) for fps, body in data.bodies.items()}
        rollouts = [
            self._rollout(checkpoint, scene, (asked, scene.policy_seed, bodies[scene.fps], length))
            for scene, length in zip(data.scenes, lengths, strict=True)
        ]
        for batch in self._missing(rollouts, lengths):
            client.load(checkpoint)
            scenes = [each.scene for each in batch]
            body, seconds = data.bodies[scenes[0].fps], data.horizons[scenes[0].task]
            with self._film(batch) as film:
                loop.drive(client, scenes, data.cutter, body, seconds, self._signal, film.extend)
        return rollouts


@stage
def generate(run: Run, data: Data, encodings: Encodings, signals: Signals, adapter: Path) -> list[Rollout]:
    studio = Studio(run, data, encodings, adapter)
    if data.mode == "replay":
        return [each for checkpoint, files in signals.scenes.items() for each in studio.replay(checkpoint, files)]
    rollouts = []
    for policy in run.config.policies:
        with connect(policy, run.config) as client:
            assert isinstance(client, Client)
            for checkpoint in [each for each in signals.scenes if each.policy == policy.name]:
                with signals.refusing(run, checkpoint):
                    vet(run, data, client, checkpoint, signals.meaning)
                    rollouts += studio.closed_loop(checkpoint, client)
    signals.require_some()
    return rollouts
