"""Planning the self-checks: videos whose right verdicts are known. They need no checkpoint."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from worldeval.datasets import holdout, unlike
from worldeval.records import Episode
from worldeval.stats.checks import Checks
from worldeval.stats.thresholds import Control
from worldeval.store import key, write_arrays
from worldeval.tasks.answers import actions_in
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals, projection
from worldeval.tasks.studio import Script

VERSION = 1
SAMPLE: dict[Control, int] = {"replay": 80, "shuffled": 10, "frozen": 10}  # clips, for calibration

Scripts = dict[Control, list[Script]]


@dataclass(frozen=True)
class Plan:
    scripts: Scripts
    projections: list[str | None]
    fixed: list[str]  # as in Checks
    unseen: list[str]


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


def projections(run: Run, signals: Signals) -> list[str | None]:
    return sorted({projection(run.config.signal, each.policy) for each in signals.scenes}, key=str)


def plan(run: Run, data: Data, signals: Signals) -> Plan:
    used, fixed = projections(run, signals), []
    own = [each for told in used for each in _own(data, signals, told)]
    scripts: Scripts = {"replay": own, "shuffled": []}
    for task in data.tasks:
        good = [each for each in own if each.scene.success and each.scene.task == task]
        groups = ([each for each in good if each.projection == told] for told in used)
        scripts["shuffled"] += (paired := [each for some in groups for each in _shuffled(data, signals, some)])
        if len(good) >= holdout.LEAST_CHECKS and len(paired) < len(good) / 2:
            fixed.append(task)
    if not Checks([], used, data.scenes).inapplicable("frozen"):
        scripts["frozen"] = list(_frozen(run, data, signals, used[0]))
    return Plan(scripts, used, fixed, list(_unseen(data, own)))


def sample(scripts: Scripts) -> Scripts:
    """Half of the replays are successes. Those of policies come first, since their outcomes are the least clear-cut."""

    def some(own: list[Script], count: int) -> list[Script]:
        return sorted(own, key=lambda each: (each.scene.checkpoint is None, key(each.scene.name)))[:count]

    outcomes = ([each for each in scripts["replay"] if each.scene.success is outcome] for outcome in (True, False))
    replay = [each for own in outcomes for each in some(own, SAMPLE["replay"] // 2)]
    return {control: some(own, SAMPLE[control]) for control, own in scripts.items()} | {"replay": replay}
