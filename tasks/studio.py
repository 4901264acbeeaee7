"""Making the videos that the store lacks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from worldeval.config import PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.policies.client import Client
from worldeval.progress import counted
from worldeval.records import Checkpoint, Episode
from worldeval.store import key, seed_from
from worldeval.tasks import crew
from worldeval.tasks.batch import Batch, Loop, Rig
from worldeval.tasks.encode import Encodings
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import projection
from worldeval.tasks.stage import batches, tracked

VERSION = 2


class Script(NamedTuple):
    """A signal that is known beforehand, and the scene to play it in."""

    scene: Episode
    projection: str | None
    signal: Path
    clips: int

    @classmethod
    def replaying(cls, data: Data, scene: Episode, told: str | None, signal: Path) -> "Script":
        return cls(scene, told, signal, data.cutter.count(scene.seconds))


class Take(NamedTuple):
    scene: Episode
    projection: str | None
    video: Path


class Studio:
    """One GPU draws videos as they are asked for. Several wait for `finish`, so that each loads the model once."""

    def __init__(self, run: Run, data: Data, encodings: Encodings, adapter: Path) -> None:
        self._run, self._data, self._encodings, self.adapter, config = run, data, encodings, adapter, run.config
        weights = run.weights_digest("transformer", "vae"), config.model.precision, run.store.digest(adapter)
        self._model = key(VERSION, weights, config.generate.identity(), data.cutter.seconds_per_frame)
        self._rig = Rig(config, run.weights, adapter, encodings.texts[config.generate.negative_prompt], data.cutter)
        self._shared = bool(config.generate.ray) or crew.size(config.generate) > 1
        self._waiting: list[Batch] = []

    @property
    def identity(self) -> list[str]:
        """Of all that determines the ranking's videos, but for the checkpoints."""
        data, signal = self._data, self._run.config.signal
        driven = signal, data.horizons, self._bodies if data.horizons else None
        return [
            key(self._model, driven, [path.stem for path in self._start(each)], self._seed(each), each.task)
            for each in data.chosen
        ]

    @cached_property
    def _bodies(self) -> dict[float, str]:
        return {
            fps: key([each.tobytes().hex() for each in vars(body).values()]) for fps, body in self._data.bodies.items()
        }

    def _start(self, scene: Episode) -> list[Path]:
        return [self._encodings.starts[scene.digest], self._encodings.texts[scene.instruction]]

    def _seed(self, scene: Episode) -> int:
        """The noise is the scene's, so every checkpoint meets the same."""
        return seed_from(self._run.config.seed, scene.digest)

    def _take(self, scene: Episode, told: str | None, driven_by: object) -> Take:
        start = [path.stem for path in self._start(scene)], self._seed(scene)
        return Take(scene, told, self._run.store.path("videos", key(self._model, start, told, driven_by), ".mp4"))

    def _missing(
        self, takes: list[Take], lengths: Sequence[object], driver: Callable[[Sequence[Take]], list[Path] | Loop]
    ) -> list[Batch]:
        """In batches whose videos are as long as each other."""
        alike: dict[object, dict[Path, Take]] = defaultdict(dict)
        for take, length in zip(takes, lengths, strict=True):
            if self._run.store.needs("generate", take.video):
                alike[length, take.projection][take.video] = take
        found = []
        for own in alike.values():
            for some in batches(list(own.values()), self._run.config.generate.batch_size):
                scenes, told, videos = map(list, zip(*some, strict=True))
                starts, seeds = list(map(self._start, scenes)), list(map(self._seed, scenes))
                found.append(Batch(videos, starts, seeds, told[0], driver(some)))
        return found

    def _order(self, missing: list[Batch], of: str, client: Client | None = None) -> None:
        def draw() -> None:
            for batch in counted(missing, len(missing), f"Generating the videos of {of}, in batches"):
                self._run.spent.update(self._rig.draw(batch, client).items())

        if self._shared:
            self._waiting += missing
        elif missing:
            tracked("draw", f"draw {of}", draw)

    def play(self, scripts: list[Script], of: str) -> list[Path]:
        takes = [self._take(scene, told, signal.stem if told else clips) for scene, told, signal, clips in scripts]
        signals = {take.video: script.signal for take, script in zip(takes, scripts, strict=True)}
        lengths = [each.clips for each in scripts]
        self._order(self._missing(takes, lengths, lambda some: [signals[each.video] for each in some]), of)
        return [each.video for each in takes]

    def closed_loop(self, policy: PolicyConfig, checkpoint: Checkpoint, client: Client) -> list[Path]:
        """A video for each scene that is chosen."""
        data, asked = self._data, client.identity(checkpoint)
        lengths = [(scene.fps, data.horizons[scene.task]) for scene in data.chosen]
        told = projection(self._run.config.signal, checkpoint.policy)
        takes = [
            self._take(scene, told, (asked, scene.policy_seed, self._bodies[scene.fps], length))
            for scene, length in zip(data.chosen, lengths, strict=True)
        ]

        def driver(some: Sequence[Take]) -> Loop:
            scenes = [each.scene for each in some]
            return Loop(policy, checkpoint, scenes, data.bodies[scenes[0].fps], data.horizons[scenes[0].task])

        self._order(self._missing(takes, lengths, driver), checkpoint.label, client)
        return [each.video for each in takes]

    def finish(self) -> dict[Checkpoint, WorldEvalError]:
        """Draw the videos that wait. Returns the checkpoints that failed meanwhile."""
        waiting, self._waiting = self._waiting, []
        failed: dict[Checkpoint, WorldEvalError] = {}
        for spent, own in crew.draw(self._rig, waiting) if waiting else ():
            self._run.spent.update(spent.items())
            failed |= own
        return failed
