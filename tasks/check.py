"""Check: the self-checks' videos, drawn and judged as the ranking's are."""

from collections.abc import Iterator
from pathlib import Path

from worldeval import video
from worldeval.judges import Judge
from worldeval.progress import counted
from worldeval.records import Episode, Verdict
from worldeval.stats.checks import Checks, Probe
from worldeval.store import key
from worldeval.tasks import controls
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals
from worldeval.tasks.stage import stage
from worldeval.tasks.studio import Studio
from worldeval.tasks.verify import asked, verdicts_of

VERSION = 1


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


def of_judge(run: Run, data: Data, judge: Judge) -> list[Probe]:
    recordings = list(_recordings(run, data))
    verdicts = zip(recordings, asked(run, judge, recordings), strict=True)
    return [Probe("judge", None, *each, verdict) for each, verdict in verdicts]


def of_world_model(
    run: Run, data: Data, studio: Studio, judge: Judge, scripts: controls.Scripts, how: str = ""
) -> list[Probe]:
    drawn = [
        (control, script, path)
        for control, some in scripts.items()
        for script, path in zip(some, studio.play(some, f"the {control} check{how}"), strict=True)
    ]
    studio.finish()
    verdicts = zip(drawn, verdicts_of(run, data, judge, [(each.scene, path) for _, each, path in drawn]), strict=True)
    return [Probe(control, each.projection, each.scene, path, verdict) for (control, each, path), verdict in verdicts]


@stage
def check(run: Run, data: Data, signals: Signals, studio: Studio, judge: Judge, verdicts: list[Verdict]) -> Checks:
    """`verdicts` are the ranking's. Where the judge gave none, nothing is drawn."""
    if {each.outcome for each in verdicts if not each.decayed} == {"unscored"} or run.config.judge.name == "none":
        return Checks([], controls.projections(run, signals), data.scenes)
    with run.store.charging("check"):
        plan = controls.plan(run, data, signals)
        probes = of_judge(run, data, judge) + of_world_model(run, data, studio, judge, plan.scripts)
    return Checks(probes, plan.projections, data.scenes, plan.fixed, plan.unseen)
