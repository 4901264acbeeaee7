"""Ingest: from datasets and checkpoint folders to versioned episodes, scenes and checkpoints."""

from collections import Counter
from dataclasses import dataclass, replace

from worldeval import datasets
from worldeval.config import DataConfig
from worldeval.datasets import guard, holdout, versioning
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError
from worldeval.policies import checkpoints
from worldeval.progress import say
from worldeval.records import Checkpoint, Episode, Skipped
from worldeval.store import key, seed_from, write_json
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

UNVERSIONED = "its files are outside the data version: .dvcignore hides them, or they lie in a linked folder"


@dataclass(frozen=True)
class Data:
    scenes: list[Episode]
    training: list[Episode]
    skipped: list[Skipped]
    versions: list[versioning.Version]
    cutter: Cutter
    checkpoints: list[Checkpoint]

    @property
    def tasks(self) -> list[str]:
        return sorted({scene.task for scene in self.scenes})


def _read(run: Run, data: DataConfig) -> tuple[versioning.Version, list[Episode], list[Skipped]]:
    folder = data.path.resolve()
    stamps = guard.stamps(folder)
    dataset = datasets.read(data.model_copy(update={"path": folder}))
    versioning.track(folder, run.config.root)
    version = versioning.version(folder, run.config.state / "hashes")
    episodes, skipped = [], list(dataset.skipped)
    for episode in dataset.episodes:
        hashes = [version.files.get(file) for file in episode.recording.files]
        if None in hashes:
            skipped.append(Skipped(episode.name, UNVERSIONED))
            continue
        digest = key(hashes, episode.recording.part, episode.fps)
        seed = seed_from(run.config.seed, digest) if episode.policy_seed is None else episode.policy_seed
        name, recording = f"{data.path.name}/{episode.name}", guard.Guarded(episode.recording, stamps)
        episodes.append(replace(episode, name=name, digest=digest, policy_seed=seed, recording=recording))
    return version, episodes, [replace(each, episode=f"{data.path.name}/{each.episode}") for each in skipped]


def _check(data: Data) -> None:
    first = data.scenes[0]
    for episode in (*data.scenes, *data.training):
        episode.require(data.cutter.cameras, "clip.cameras")
        if episode.action_dim != first.action_dim:
            raise WorldEvalError(
                f"{first.name} has actions of width {first.action_dim}, and {episode.name} of {episode.action_dim}. "
                "Keep a project to the data of one robot."
            )
    name, count = Counter(scene.name for scene in data.scenes).most_common(1)[0]
    if count > 1:
        raise WorldEvalError(f"Two scenes are named {name}. Give their datasets' folders different names.")


@stage
def ingest(run: Run) -> Data:
    config = run.config
    found = [each for policy in config.policies for each in checkpoints.find(policy, run.store)]
    by_use: dict[str, list[Episode]] = {"both": [], "training": [], "scenes": []}
    versions, skipped = {}, []
    for source in config.data:
        version, episodes, unread = _read(run, source)
        versions[version.folder] = version
        by_use[source.use] += episodes
        skipped += unread
    for each in skipped:
        say(f"Skipped {each.episode}: {each.reason}")
    for version in versions.values():
        if not version.recorded:
            say(f"DVC has not recorded {version.folder} as it is now, {version.digest}. `dvc add` records it.")
        listing = run.store.path("versions", version.digest, ".json")
        if run.store.needs("ingest", listing):
            write_json(
                listing, {file.relative_to(version.folder).as_posix(): md5 for file, md5 in version.files.items()}
            )

    scenes, training = holdout.split(by_use, config.scenes_per_task)
    data = Data(scenes, training, skipped, list(versions.values()), Cutter.fitting(config.clip, scenes), found)
    _check(data)
    say(f"{len(found)} checkpoints, {len(scenes)} scenes of {len(data.tasks)} tasks, {len(training)} training episodes")
    return data
