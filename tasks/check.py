"""Check: videos whose right verdicts are known, drawn and judged as the ranking's are. They need no checkpoint."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from worldeval import video
from worldeval.datasets import holdout, unlike
from worldeval.judges import Judge
from worldeval.progress import counted
from worldeval.records import Episode, Verdict
from worldeval.stats.checks import Checks, Probe
from worldeval.stats.thresholds import Control
from worldeval.store import key, write_arrays
from worldeval.tasks.answers import actions_in
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals, projection
from worldeval.tasks.stage import stage
from worldeval.tasks.studio import Script, Studio
from worldeval.tasks.verify import verdicts_of

VERSION = 1


def _own(data: Data, signals: Signals, told: str | None) -> list[Script]:
    """The held-out recordings that have this signal, each with its own."""
    files = ((each, signals.held_out[each.digest].get(told or "action")) for each in data.held_out)
    return [Script(each, told, file, data.cutter.count(each.seconds)) for each, file in files if file]


def _firsts(data: Data, episodes: list[Episode]) -> np.ndarray:
    return np.array([data.cutter.pixels(each, np.array([0]))[0] for each in episodes])


def _unseen(data: Data, own: list[Script]) -> Iterator[str]:
    """The tasks whose scenes are not redrawn, and look unlike whatever is."""
    for task in data.tasks:
        scenes = holdout.some([each for each in data.scenes if each.task == task], len(data.tasks))
        known = {each.scene.digest: each.scene for each in own if each.scene.task == task}
        redrawn = sum(each.digest in known for each in scenes) > len(scenes) / 2
        if not redrawn and unlike.are_foreign(_firsts(data, scenes), _firsts(data, list(known.values()))):
            yield task


def _shuffled(data: Data, signals: Signals, good: list[Script]) -> Iterator[Script]:
    for task in data.tasks:
        if own := [each for each in good if each.scene.task == task]:
            frames = _firsts(data, [each.scene for each in own])
            actions = [actions_in([signals.held_out[each.scene.digest]["action"]]) for each in own]
            yield from (own[donor]._replace(scene=own[scene].scene) for scene, donor in unlike.pairs(frames, actions))


def _frozen(run: Run, data: Data, told: str | None) -> Iterator[Script]:
    for scene in holdout.some(data.scenes, len(data.tasks)):
        first = (data.recordings[0] if scene.is_photograph else scene).recording.actions()[0]
        still = data.bodies[scene.fps].holding(scene.recording.states()[0], first * (not data.actions.relative))
        shape = data.cutter.count(data.horizons.get(scene.task, scene.seconds)), data.cutter.frames, 1
        if run.store.needs("check", path := run.store.path("signals", key(VERSION, still.tolist(), shape))):
            write_arrays(path, {"action": np.tile(still.astype(np.float32), shape)})
        yield Script(scene, told, path, shape[0])


def _recordings(run: Run, data: Data) -> Iterator[tuple[Episode, Path]]:
    """As videos of the same size and pace as the generated ones."""
    cutter, episodes = data.cutter, data.held_out
    paths = [run.store.path("videos", key(VERSION, each.digest, cutter), ".mp4") for each in episodes]
    missing = [(each, path) for each, path in zip(episodes, paths, strict=True) if run.store.needs("check", path)]
    for episode, path in counted(missing, len(missing), "Cutting held-out recordings"):
        with video.writing(path, 1 / cutter.seconds_per_frame) as add:
            for number, clip in enumerate(cutter.segments(episode)):
                add(cutter.pixels(episode, clip[number > 0 :]))
    return zip(episodes, paths, strict=True)


@stage
def check(run: Run, data: Data, signals: Signals, studio: Studio, judge: Judge, verdicts: list[Verdict]) -> Checks:
    """`verdicts` are the ranking's. Where the judge gave none, nothing is drawn."""
    signal = run.config.signal
    projections = sorted({projection(signal, each.policy) for each in signals.scenes}, key=str)
    checks = Checks([], {}, projections)
    if all(each.outcome == "unscored" and not each.decayed for each in verdicts):
        return checks
    with run.store.charging("check"):
        own = [each for told in projections for each in _own(data, signals, told)]
        checks.unseen.extend(_unseen(data, own))
        good = [[each for each in own if each.scene.success and each.projection == told] for told in projections]
        scripts: dict[Control, list[Script]] = {"replay": own}
        scripts["shuffled"] = [each for some in good for each in _shuffled(data, signals, some)]
        if len(scripts["shuffled"]) < holdout.LEAST_CHECKS <= sum(map(len, good)) - len(data.tasks):
            checks.inapplicable["shuffled"] = (
                "The scenes of each task are laid out alike, so none is clearly different."
            )
            del scripts["shuffled"]
        if signal == "policy2vec":
            checks.inapplicable["frozen"] = "No latent means that the robot holds still."
        else:
            scripts["frozen"] = list(_frozen(run, data, projections[0]))
        made: list[tuple[Control, str | None, Episode, Path]] = [
            ("judge", None, *each) for each in _recordings(run, data)
        ]
        for control, some in scripts.items():
            videos = studio.play(some, f"the {control} check")
            made += [(control, each.projection, each.scene, path) for each, path in zip(some, videos, strict=True)]
        judged = verdicts_of(run, data, judge, [each[2:] for each in made])
    checks.probes.extend(Probe(*each, verdict) for each, verdict in zip(made, judged, strict=True))
    return checks
