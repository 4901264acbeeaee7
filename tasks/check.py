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
from worldeval.tasks.verify import asked, verdicts_of

VERSION = 1


def _own(data: Data, signals: Signals, told: str | None) -> list[Script]:
    """The held-out recordings that have this signal, each with its own."""
    files = ((each, signals.held_out[each.digest].get(told or "action")) for each in data.held_out)
    return [Script.replaying(data, each, told, file) for each, file in files if file]


def _firsts(data: Data, episodes: list[Episode]) -> np.ndarray:
    return np.array([data.cutter.pixels(each, np.array([0]))[0] for each in episodes])


def _unseen(data: Data, own: list[Script]) -> Iterator[str]:
    """Successes alone cannot show that a room does not make the model draw success."""
    for task in data.tasks:
        scenes = holdout.some([each for each in data.scenes if each.task == task], len(data.tasks))
        known = [each.scene for each in own if each.scene.task == task and not each.scene.success]
        if len(known) > 1 and unlike.are_foreign(_firsts(data, scenes), _firsts(data, known)):
            yield task


def _shuffled(data: Data, signals: Signals, good: list[Script]) -> list[Script]:
    """From the successes of one task."""
    if not good:
        return []
    actions = [actions_in([signals.held_out[each.scene.digest]["action"]]) for each in good]
    pairs = unlike.pairs(_firsts(data, [each.scene for each in good]), actions)
    return [good[donor]._replace(scene=good[scene].scene) for scene, donor in pairs]


def _frozen(run: Run, data: Data, signals: Signals, told: str | None) -> Iterator[Script]:
    span = np.subtract(signals.meaning.high, signals.meaning.low)
    for scene in holdout.some(data.scenes, len(data.tasks)):
        first = (data.recordings[0] if scene.is_photograph else scene).recording.actions()[0]
        still = data.bodies[scene.fps].holding(scene.recording.states()[0], first * (not data.actions.relative), span)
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
    projections = sorted({projection(run.config.signal, each.policy) for each in signals.scenes}, key=str)
    checks = Checks([], projections, data.scenes)
    if {each.outcome for each in verdicts if not each.decayed} == {"unscored"} or run.config.judge.name == "none":
        return checks
    with run.store.charging("check"):
        own = [each for told in projections for each in _own(data, signals, told)]
        checks.unseen.extend(_unseen(data, own))
        scripts: dict[Control, list[Script]] = {"replay": own, "shuffled": []}
        for task in data.tasks:
            good = [each for each in own if each.scene.success and each.scene.task == task]
            groups = ([each for each in good if each.projection == told] for told in projections)
            scripts["shuffled"] += (paired := [each for some in groups for each in _shuffled(data, signals, some)])
            if len(good) >= holdout.LEAST_CHECKS and len(paired) < len(good) / 2:
                checks.fixed.append(task)
        if not checks.inapplicable("frozen"):
            scripts["frozen"] = list(_frozen(run, data, signals, projections[0]))
        recordings = list(_recordings(run, data))
        for each, verdict in zip(recordings, asked(run, judge, recordings), strict=True):
            checks.probes.append(Probe("judge", None, *each, verdict))
        drawn = {control: studio.play(some, f"the {control} check") for control, some in scripts.items()}
        studio.finish()
        for control, some in scripts.items():
            videos = list(zip((each.scene for each in some), drawn[control], strict=True))
            for script, each, verdict in zip(some, videos, verdicts_of(run, data, judge, videos), strict=True):
                checks.probes.append(Probe(control, script.projection, *each, verdict))
    return checks
