"""Ingest: from datasets and checkpoint folders to versioned episodes, scenes and checkpoints."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worldeval.config import ActionsConfig, Config
from worldeval.datasets import guard, holdout, meaning, sources, versioning
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError
from worldeval.policies import checkpoints
from worldeval.progress import counted, say
from worldeval.records import Checkpoint, Episode, Skipped
from worldeval.store import key, read_json, write_json
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

ByUse = dict[str, list[Episode]]


@dataclass(frozen=True)
class Data:
    scenes: list[Episode]
    training: list[Episode]
    cutter: Cutter
    actions: ActionsConfig
    skipped: list[Skipped]
    versions: list[versioning.Version]
    checkpoints: list[Checkpoint]
    unfinished: list[Skipped]  # checkpoints

    @property
    def tasks(self) -> list[str]:
        return sorted({scene.task for scene in self.scenes})


def divide(config: Config, by_use: ByUse) -> tuple[list[Episode], list[Episode], Cutter]:
    """Scenes, training episodes and how to cut them."""
    scenes, training = holdout.split(by_use, config.scenes_per_task)
    name, count = Counter(scene.name for scene in scenes).most_common(1)[0]
    if count > 1:
        raise WorldEvalError(f"Two scenes are named {name}. Give their datasets' folders different names.")
    return scenes, training, Cutter.fitting(config.clip, scenes)


def _fault(run: Run, episode: Episode, cutter: Cutter) -> str | None:
    """Decode the frames that the run will need, once, so that a bad episode is skipped and does not stop it later."""
    if missing := [camera for camera in cutter.cameras if camera not in episode.cameras]:
        return f"it has no camera {missing[0]}; `cameras` renames a dataset's"
    indices = np.union1d(cutter.windows(episode), [episode.frames - 1]).tolist()
    sound = run.store.path("decoded", key(episode.digest, cutter.cameras, indices), ".json")
    try:
        if (failed := run.store.path("suspects", episode.digest, ".json")).exists():
            episode.recording.images(*read_json(failed))
        if not sound.exists():
            for camera in cutter.cameras:
                if guard.is_black(episode.recording.images(camera, indices)):
                    return f"its camera {camera} is black"
            write_json(sound, True)
    except guard.UnreadableError as error:
        return str(error)
    return None


def suspect(run: Run, error: guard.UnreadableError) -> WorldEvalError:
    """Have ingest try these frames too from now on. Which frames a policy needs is known only once it has loaded."""
    write_json(run.store.path("suspects", error.digest, ".json"), error.frames)
    return WorldEvalError(f"An episode is damaged: {error}. Run again, and it is named and skipped.")


def _sound(run: Run, by_use: ByUse, skipped: list[Skipped]) -> tuple[list[Episode], list[Episode], Cutter]:
    """Losing a scene changes which episodes are scenes, so divide again until every one that is used is sound."""
    scenes, training, cutter = divide(run.config, by_use)
    used = [*scenes, *training]
    faults = {each.digest: _fault(run, each, cutter) for each in counted(used, len(used), "Checking episodes")}
    if not any(faults.values()):
        return scenes, training, cutter
    for episode in used:
        if fault := faults[episode.digest]:
            skipped.append(Skipped(episode.name, fault))
            say(f"Skipped {episode.name}: {fault}")
    return _sound(
        run, {use: [each for each in own if not faults.get(each.digest)] for use, own in by_use.items()}, skipped
    )


def _note_version(run: Run, version: versioning.Version) -> None:
    if not version.recorded:
        say(f"DVC has not recorded {version.folder} as it is now, {version.digest}. `dvc add` records it.")
    listing = run.store.path("versions", version.digest, ".json")
    if run.store.needs("ingest", listing):
        write_json(listing, {file.relative_to(version.folder).as_posix(): md5 for file, md5 in version.files.items()})


@stage
def ingest(run: Run) -> Data:
    found, unfinished = checkpoints.sweep(run.config.policies, run.store)
    by_use: ByUse = {"both": [], "training": [], "scenes": []}
    versions: dict[Path, versioning.Version] = {}
    skipped = []
    for entry in run.config.data:
        source = sources.read(entry, run.config)
        versions |= {version.folder: version for version in source.versions}
        by_use[entry.use] += source.episodes
        skipped += source.skipped
        for note in source.notes:
            say(note)
    for each in (*skipped, *unfinished):
        say(f"Skipped {each.name}: {each.reason}")
    for version in versions.values():
        _note_version(run, version)

    scenes, training, cutter = _sound(run, by_use, skipped)
    actions = meaning.declared([*scenes, *training])
    data = Data(scenes, training, cutter, actions, skipped, list(versions.values()), found, unfinished)
    say(f"{len(found)} checkpoints, {len(scenes)} scenes of {len(data.tasks)} tasks, {len(training)} training episodes")
    return data
