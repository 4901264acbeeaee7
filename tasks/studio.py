"""Making the videos that the store lacks."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from worldeval.config import GenerateConfig, PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.models.sampler import batch_size
from worldeval.policies.client import Client
from worldeval.progress import counted
from worldeval.records import Checkpoint, Episode
from worldeval.store import key, seed_from
from worldeval.tasks import crew
from worldeval.tasks.batch import Batch, Loop, Take
from worldeval.tasks.encode import Encodings
from worldeval.tasks.ingest import Data
from worldeval.tasks.rig import Rig
from worldeval.tasks.run import Run
from worldeval.tasks.signals import projection
from worldeval.tasks.stage import tracked

VERSION = 2


class Script(NamedTuple):
    """A signal that is known beforehand, and the scene to play it in."""

    scene: Episode
    projection: str | None
    signal: Path
    clips: int

    @classmethod
    def replaying(cls, data: Data, scene: Episode, told: str | None, signal: Path) -> Script:
        return cls(scene, told, signal, data.cutter.count(scene.seconds))


class Studio:
    """One GPU draws videos as they are asked for. Several wait for `finish`, so that each loads the model once."""

    def __init__(self, run: Run, data: Data, encodings: Encodings, adapter: Path) -> None:
        self._run, self._data, self._encodings, self.adapter, config = run, data, encodings, adapter, run.config
        self._weights = run.weights_digest("transformer", "vae"), config.model.precision, run.store.digest(adapter)
        self._rig = Rig(config, run.weights, adapter, encodings.texts[config.generate.negative_prompt], data.cutter)
        self._shared = bool(config.generate.ray) or crew.size(config.generate) > 1
        self._waiting: list[Batch] = []
        self.on_drawn: Callable[[Episode, Path], None] = lambda scene, video: None
        self.use(config.generate)

    def use(self, settings: GenerateConfig) -> None:
        """For the videos that are asked for from now on."""
        sampler = settings.identity() | ({"lora": self._run.store.digest(settings.lora)} if settings.lora else {})
        self._settings, self.model = settings, key(VERSION, self._weights, sampler, self._data.cutter.seconds_per_frame)

    @property
    def identity(self) -> list[str]:
        """Of all that determines the ranking's videos, but for the checkpoints."""
        data, signal = self._data, self._run.config.signal
        driven = signal, data.horizons, self._bodies if data.horizons else None
        return [key(self._key(each, None, driven), each.task) for each in data.chosen]

    @cached_property
    def _bodies(self) -> dict[float, str]:
        bodies = self._data.bodies.items()
        return {fps: key([each.tobytes().hex() for each in vars(body).values()]) for fps, body in bodies}

    @cached_property
    def _starts(self) -> dict[str, tuple[list[Path], int]]:
        """The encodings and the seed. The noise is the scene's, so every checkpoint meets the same."""
        found, seed = self._encodings, self._run.config.seed
        return {
            each.digest: ([found.starts[each.digest], found.texts[each.instruction]], seed_from(seed, each.digest))
            for each in (*self._data.scenes, *self._data.checks)
        }

    def _key(self, scene: Episode, told: str | None, driven_by: object) -> str:
        start, seed = self._starts[scene.digest]
        return key(self.model, ([path.stem for path in start], seed), told, driven_by)

    def _take(self, scene: Episode, told: str | None, driven_by: object, signal: Path | None = None) -> Take:
        path = self._run.store.path("videos", self._key(scene, told, driven_by), ".mp4")
        return Take(path, scene, *self._starts[scene.digest], signal)

    def _missing(self, takes: list[Take], told: str | None, loop: Loop | None = None) -> list[Batch]:
        cutter, settings = self._data.cutter, self._settings
        missing = {each.video: each for each in takes if self._run.store.needs("generate", each.video)}
        size = settings.batch_size or batch_size(cutter.frames, cutter.height, cutter.width * len(cutter.cameras))
        return Batch(list(missing.values()), settings, told, loop).split(size)

    def _order(self, missing: list[Batch], of: str, client: Client | None = None) -> None:
        def draw() -> None:
            total = sum(len(each.takes) for each in missing)
            for take, cost in counted(self._rig.draw(missing, client), total, f"Generating the videos of {of}"):
                self._run.spent[take.video] = cost
                self.on_drawn(take.scene, take.video)

        if self._shared:
            self._waiting += missing
        elif missing:
            tracked("draw", f"draw {of}", draw)

    def play(self, scripts: list[Script], of: str) -> list[Path]:
        alike, videos = defaultdict(list), []
        for scene, told, signal, clips in scripts:
            alike[told, clips].append(take := self._take(scene, told, signal.stem if told else clips, signal))
            videos.append(take.video)
        self._order([batch for (told, _), takes in alike.items() for batch in self._missing(takes, told)], of)
        return videos

    def closed_loop(self, policy: PolicyConfig, checkpoint: Checkpoint, client: Client) -> list[Path]:
        """A video for each of its scenes."""
        data, asked, missing = self._data, client.identity(checkpoint), []
        told, alike, videos = projection(self._run.config.signal, checkpoint.policy), defaultdict(list), []
        for scene in data.scenes_of(checkpoint):
            length = scene.fps, data.horizons[scene.task]
            alike[length].append(
                take := self._take(scene, told, (asked, scene.policy_seed, self._bodies[scene.fps], length))
            )
            videos.append(take.video)
        for (fps, seconds), takes in alike.items():
            missing += self._missing(takes, told, Loop(policy, checkpoint, data.bodies[fps], seconds))
        self._order(missing, checkpoint.label, client)
        return videos

    def finish(self) -> dict[Checkpoint, WorldEvalError]:
        """Draw the videos that wait. Returns the checkpoints that failed meanwhile."""
        waiting, self._waiting = self._waiting, []
        failed: dict[Checkpoint, WorldEvalError] = {}
        for spent, own in crew.draw(self._rig, waiting, self.on_drawn) if waiting else ():
            for path, cost in spent.items():
                self._run.spent[path].update(cost)
            failed |= own
        return failed
