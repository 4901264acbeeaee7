"""Ingest: from datasets and checkpoint folders to versioned episodes, scenes and checkpoints."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from worldeval.choices import Mode
from worldeval.config import ActionsConfig, Config, SelectConfig
from worldeval.datasets import guard, holdout, meaning, photographs, sources, versioning
from worldeval.datasets.body import Body
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError
from worldeval.names import matched
from worldeval.policies import checkpoints
from worldeval.policies.client import Facts
from worldeval.progress import counted, say
from worldeval.records import Checkpoint, Episode, Skipped
from worldeval.store import key, read_json, write_json
from worldeval.tasks import mode
from worldeval.tasks.adapter import Adapter, Lesson, require_fit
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
    horizons: dict[str, float] = field(default_factory=dict)  # seconds, by task; only closed loop has them
    checks: list[Episode] = field(default_factory=list)  # labelled, and neither trained on nor scenes
    lesson: Lesson | None = None  # of the adapter, if it comes from the registry
    # What is ranked. The rest still train the adapter and test it.
    chosen: list[Episode] = field(default_factory=list)  # of the scenes
    selected: list[Checkpoint] = field(default_factory=list)
    stopped: dict[str, int] = field(default_factory=dict)  # the most scenes of a task, by a checkpoint's label

    def scenes_of(self, checkpoint: Checkpoint) -> list[Episode]:
        count = self.stopped.get(checkpoint.label)
        return [each for each in self.chosen if not count or self._places[each.name] < count]

    @cached_property
    def _places(self) -> dict[str, int]:
        return holdout.places(self.chosen)

    def sample(self, count: int | None = None) -> list[Episode]:
        """Of the training episodes. With a pinned adapter, of those it was taught, so new data changes no video."""
        taught = [each for each in self.training if self.lesson and each.digest in self.lesson.episodes]
        return sorted(taught or self.training, key=lambda each: each.digest)[:count]

    @property
    def held_out(self) -> list[Episode]:
        """The recordings that the self-checks use."""
        labelled = [each for each in self.scenes if each.success is not None and not each.is_photograph]
        return [*self.checks, *holdout.some(labelled, len(self.tasks))]

    @property
    def tasks(self) -> list[str]:
        return sorted({scene.task for scene in self.scenes})

    @property
    def mode(self) -> Mode:
        return "closed_loop" if self.horizons else "replay"

    @cached_property
    def showable(self) -> list[Episode]:
        """The training episodes and checks that a policy can be shown if it can be shown the scenes."""
        rates, cameras = (
            {each.fps for each in self.scenes},
            set.intersection(*(set(each.cameras) for each in self.scenes)),
        )
        return [each for each in (*self.training, *self.checks) if each.fps in rates and cameras <= set(each.cameras)]

    @cached_property
    def recordings(self) -> list[Episode]:
        """To try a policy on: the scenes, unless all are photographs."""
        if found := [each for each in self.scenes if not each.is_photograph] or self.showable:
            return found
        raise WorldEvalError("No training episode has the photographs' rate and all their cameras. Record some.")

    @cached_property
    def bodies(self) -> dict[float, Body]:
        """By rate."""
        episodes = [*self.sample(), *self.scenes]
        return {fps: Body.fitting(scene, episodes) for fps, scene in {each.fps: each for each in self.scenes}.items()}


def _chosen(select: SelectConfig, scenes: list[Episode]) -> list[Episode]:
    tasks = {matched(scene.task): scene.task for scene in scenes}
    if unknown := [name for name in select.tasks if matched(name) not in tasks]:
        raise WorldEvalError(f"select.tasks names '{unknown[0]}', and the scenes' tasks are {list(tasks.values())}.")
    wanted, places = {tasks[matched(name)] for name in select.tasks or tasks}, holdout.places(scenes)
    return [each for each in scenes if each.task in wanted and places[each.name] < (select.rollouts or len(scenes))]


def divide(config: Config, by_use: ByUse, policies: list[Facts], lesson: Lesson | None = None) -> Data:
    """Scenes, training episodes and how to cut them."""
    taught = lesson.taught if lesson else None
    scenes, training = holdout.split(by_use, config.scenes_per_task, taught)
    name, count = Counter(scene.name for scene in scenes).most_common(1)[0]
    if count > 1:
        raise WorldEvalError(f"Two scenes are named {name}. Give them, or their datasets' folders, different names.")
    scenes = photographs.as_if_recorded(scenes, training)
    cutter, horizons = mode.choose(config, scenes, training, policies)
    if lesson:
        if lesson.project != config.root.resolve() and not any(map(lesson.taught, training)):
            raise WorldEvalError(
                f"The adapter from the registry was trained for {lesson.project}, on none of these episodes. "
                f"If that is another project called {config.title}, give this one a `name` of its own."
            )
        require_fit(lesson, scenes, bool(horizons))
        cutter = lesson.cutter
    actions = meaning.declared([*scenes, *training])
    checks = holdout.checks(training, {each.task for each in scenes}, taught)
    kept = {each.digest for each in checks}
    training = [each for each in training if each.digest not in kept]
    return Data(
        scenes, training, cutter, actions, [], [], [], [], horizons, checks, lesson, _chosen(config.select, scenes)
    )


def _fault(run: Run, episode: Episode, cutter: Cutter, clips: np.ndarray) -> str | None:
    """Decode the frames that the run will need, once, so that a bad episode is skipped and does not stop it later."""
    if missing := [camera for camera in cutter.cameras if camera not in episode.cameras]:
        return f"it has no camera {missing[0]}; `cameras` renames a dataset's"
    indices = np.union1d(clips, [episode.frames - 1]).tolist()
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


def _sound(run: Run, by_use: ByUse, policies: list[Facts], lesson: Lesson | None, skipped: list[Skipped]) -> Data:
    """Losing a scene changes which episodes are scenes, so divide again until every one that is used is sound."""
    data = divide(run.config, by_use, policies, lesson)
    cutter, unsound = data.cutter, set()
    used = [(each, cutter.segments) for each in (*data.scenes, *data.checks)]
    used += [(each, cutter.windows) for each in data.training]
    for episode, cut in counted(used, len(used), "Checking episodes"):
        if fault := _fault(run, episode, cutter, cut(episode)):
            unsound.add(episode.digest)
            skipped.append(Skipped(episode.name, fault))
            say(f"Skipped {episode.name}: {fault}")
    if not unsound:
        return data
    rest = {use: [each for each in own if each.digest not in unsound] for use, own in by_use.items()}
    return _sound(run, rest, policies, lesson, skipped)


def _note_version(run: Run, version: versioning.Version) -> None:
    if not version.recorded:
        say(f"DVC has not recorded {version.folder} as it is now, {version.digest}. `dvc add` records it.")
    listing = run.store.path("versions", version.digest, ".json")
    if run.store.needs("ingest", listing):
        write_json(listing, {file.relative_to(version.folder).as_posix(): md5 for file, md5 in version.files.items()})


def _require(required: dict[str, str], found: dict[str, str]) -> None:
    for name, digest in required.items():
        if found.get(name) != digest:
            raise WorldEvalError(
                f"`require` wants {name} with the hash {digest}, and it has {found.get(name, 'gone')}. "
                "Bring that version back, with `dvc checkout` or `revision` if it is data, or remove that line."
            )


def hashes(versions: Iterable[versioning.Version], some: list[Checkpoint]) -> dict[str, str]:
    """As `require` gives them."""
    return {str(each.folder): each.digest for each in versions} | {each.label: each.digest for each in some}


@stage
def ingest(run: Run, pinned: Adapter | None = None) -> Data:
    found, unfinished = checkpoints.sweep(run.config.policies, run.store)
    selected = checkpoints.select(found, run.config.select.checkpoints, "select.checkpoints")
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
    _require(run.config.require, hashes(versions.values(), found))

    policies = [] if run.config.mode == "replay" else mode.interview(run.config, found, run.store)
    data = _sound(run, by_use, policies, pinned.lesson if pinned else None, skipped)
    counts = (
        f"{len(selected)} checkpoints, {len(data.chosen)} scenes of {len({each.task for each in data.chosen})} tasks"
    )
    say(f"{counts}, {len(data.training)} training episodes, {len(data.checks)} checks; {data.mode.replace('_', ' ')}")
    return replace(
        data,
        skipped=skipped,
        versions=list(versions.values()),
        checkpoints=found,
        unfinished=unfinished,
        selected=selected,
        stopped=run.config.select.stopped,
    )
