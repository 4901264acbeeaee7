"""An adapter with what it was taught, and using one from the registry in place of a fine-tune."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from worldeval.config import ClipConfig
from worldeval.datasets.clips import Cutter
from worldeval.datasets.meaning import Meaning
from worldeval.errors import WorldEvalError
from worldeval.records import Episode
from worldeval.store import FORMAT, key, read_versioned
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage
from worldeval.tracking import registry


def trace(episode: Episode) -> str:
    return hashlib.sha256(episode.recording.actions().tobytes()).hexdigest()[:16]


class Lesson(BaseModel):
    """All that an evaluation needs to know of a fine-tune, whose data may have changed since."""

    format_version: int = FORMAT
    project: Path
    base: str  # a hash of the world model
    clip: ClipConfig
    cutter: Cutter
    meaning: Meaning
    projections: dict[str, bool]  # and whether a labelled failure taught each
    episodes: frozenset[str]  # digests
    pool: frozenset[str]  # the digests of the checkpoints whose rollouts or latents it learned from
    traces: frozenset[str]  # of the episodes, to know them by when their files have been relabelled or rewritten

    def taught(self, episode: Episode) -> bool:
        return episode.digest in self.episodes or (not episode.is_photograph and trace(episode) in self.traces)


@dataclass(frozen=True)
class Adapter:
    folder: Path
    version: int  # in the registry
    lesson: Lesson


def base(run: Run) -> str:
    return key(run.weights_digest("transformer", "vae"), run.config.model.precision)


def _unfit(cause: str) -> WorldEvalError:
    return WorldEvalError(
        f"The adapter from the registry was trained {cause}. Undo that change, or run the `train` deployment or "
        "`worldeval run CONFIG --until train --pin`, with no `adapter` set."
    )


@stage
def find_adapter(run: Run, pin: bool) -> Adapter | None:
    """The one that the config names, if it names one."""
    config = run.config
    if not config.adapter:
        return None
    entry = registry.find(config, config.adapter)
    folder, path = run.store.path("adapters", entry.name, ""), run.store.path("lessons", entry.name, ".json")
    if run.store.needs("train", folder) or not path.exists():
        registry.download(config, entry, folder, path)
    lesson = Lesson.model_validate(read_versioned(path))
    if lesson.base != base(run):
        raise _unfit(f"for another model than {config.model.weights} in {config.model.precision}")
    if changed := [
        name for name, value in lesson.clip if name != "per_episode" and getattr(config.clip, name) != value
    ]:
        raise _unfit(f"with clip.{changed[0]} at {getattr(lesson.clip, changed[0])}")
    if config.signal != "none" and not any(each.partition("/")[0] == config.signal for each in lesson.projections):
        raise _unfit(f"without the signal {config.signal}")
    if pin:
        registry.pin(config, entry.version)
    return Adapter(folder, entry.version, lesson)


def require_fit(lesson: Lesson, scenes: list[Episode], closed_loop: bool) -> None:
    taught = lesson.meaning
    if closed_loop and not lesson.cutter.chained:
        raise _unfit("for `mode: replay`, and this run is in closed loop")
    for scene in scenes:
        if scene.action_dim != len(taught.low):
            raise _unfit(f"on actions of width {len(taught.low)}, and {scene.name} has {scene.action_dim}")
        if clash := taught.declared.clash(scene.actions):
            raise _unfit(f"on other actions: those of {scene.name} have {clash}")
        if taught.declared.relative and scene.fps not in taught.rates:
            raise _unfit(f"on relative actions at another rate than that of {scene.name}")
