"""From a config's entry under `data` to episodes that carry the hash of their content."""

from dataclasses import dataclass, replace
from pathlib import Path

from worldeval import datasets, plugins
from worldeval.config import DataConfig, Project
from worldeval.datasets import guard, versioning
from worldeval.records import Episode, Skipped
from worldeval.store import key, seed_from


@dataclass(frozen=True)
class Source:
    versions: list[versioning.Version]
    episodes: list[Episode]
    skipped: list[Skipped]
    notes: list[str]


def located(data: DataConfig, project: Project) -> DataConfig:
    """The same entry, with the path at which its files really are."""
    path = versioning.fetch(data.path.resolve(), data.revision, project.state / "revisions")
    return data.model_copy(update={"path": path})


def read(data: DataConfig, project: Project) -> Source:
    prefix, data = data.path.name, located(data, project)
    stamps = guard.stamps(data.path)
    dataset = datasets.read(data)
    if not data.revision:
        versioning.track(data.path, project.root)
    versions = [versioning.version(data.path, project.state / "hashes", exported=bool(data.revision))]
    hashes: dict[Path, str] = dict(versions[0].files)
    # A linked folder, or a listing of files that lie elsewhere, is outside that hash and gets one of its own.
    elsewhere = {file for episode in dataset.episodes for file in episode.recording.files if file not in hashes}
    for folder in sorted({file.parent.resolve() for file in elsewhere}):
        stamps |= guard.stamps(folder)
        versions.append(versioning.version(folder, project.state / "hashes"))
        hashes |= versions[-1].files

    reader = plugins.code(data.reader, project.root)
    episodes, skipped = [], list(dataset.skipped)
    for episode in dataset.episodes:
        files = [file.parent.resolve() / file.name if file in elsewhere else file for file in episode.recording.files]
        if not all(file in hashes for file in files):
            skipped.append(Skipped(episode.name, ".dvcignore keeps its files out of the data version"))
            continue
        digest = key([hashes[file] for file in files], episode.recording.part, episode.fps, *reader)
        seed = seed_from(project.seed, digest) if episode.policy_seed is None else episode.policy_seed
        recording = guard.Guarded(episode.recording, {file: stamps.get(file) for file in files}, digest)
        episodes.append(
            replace(episode, name=f"{prefix}/{episode.name}", digest=digest, policy_seed=seed, recording=recording)
        )
    skipped = [replace(each, name=f"{prefix}/{each.name}") for each in skipped]
    return Source(versions, episodes, skipped, [f"{prefix}: {note}" for note in dataset.notes])
