"""Score: success rates, their agreement with real results, and whether to believe them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from worldeval import plugins, video
from worldeval.judges import Judge
from worldeval.progress import counted, say
from worldeval.records import Checkpoint, Rollout, Verdict
from worldeval.stats import agreement, frechet, tables, trust
from worldeval.stats.evaluation import Evaluation, Trial
from worldeval.stats.scores import Score, rate
from worldeval.store import key, read_json, write_json
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

VERSION = 1
FRECHET_FRAMES = 4  # of each video, evenly spaced up to its last

Cell = tuple[Checkpoint, str]  # and a task


@dataclass(frozen=True)
class RealResults:
    cells: dict[Cell, tables.Result]
    unmatched: list[str]


@stage
def read_real_results(run: Run, data: Data) -> RealResults:
    path = run.config.score.real_results
    if not path:
        return RealResults({}, [])
    cells = {
        tables.Entry.of(task, each.policy, each.name): (each, task) for each in data.checkpoints for task in data.tasks
    }
    found, unmatched = tables.match(tables.read(path), list(cells), path)
    for entry in unmatched:
        say(f"{path.name} has a result for {entry}, which this run does not evaluate.")
    return RealResults({cells[entry]: result for entry, result in found.items()}, list(map(str, unmatched)))


def _spaced(frames: np.ndarray) -> np.ndarray:
    return frames[video.evenly(len(frames), FRECHET_FRAMES + 1)[1:]]


def _distances(run: Run, data: Data, cells: dict[Cell, list[Rollout]]) -> tuple[str | None, dict[Cell, float]]:
    """The name of the Frechet distance, and its value between each cell's videos and its scenes' recordings."""
    settings, cutter = run.config.score, data.cutter
    if not settings.features:
        return None, {}
    try:
        features: frechet.Features = plugins.resolve(settings.features, "score.features", frechet.NETWORKS)(settings)
    except OSError as error:  # the ranking does not depend on it
        say(f"There is no Frechet distance, because the weights of {settings.features} cannot be had: {error}")
        return None, {}
    scenes = {
        task: [each for each in data.scenes if each.task == task and not each.is_photograph] for task in data.tasks
    }

    @cache
    def recorded(task: str) -> np.ndarray:
        frames = (_spaced(np.r_[0, cutter.segments(each)[:, 1:].ravel()]) for each in scenes[task])
        return features(np.vstack(list(map(cutter.pixels, scenes[task], frames))))

    network = key(VERSION, settings.features, plugins.code(settings.features, run.config.root))
    paths = {
        cell: run.store.path("distances", key(network, [each.video.stem for each in own]), ".json")
        for cell, own in cells.items()
        if scenes[cell[1]]
    }
    missing = [cell for cell, path in paths.items() if run.store.needs("score", path)]
    for cell in counted(missing, len(missing), "Measuring Frechet distances"):
        generated = features(np.vstack([_spaced(video.read(each.video)) for each in cells[cell]]))
        write_json(paths[cell], frechet.distance(generated, recorded(cell[1])))
    return features.name, {cell: read_json(path) for cell, path in paths.items()}


@stage
def score(
    run: Run,
    data: Data,
    pool: set[Checkpoint],
    judge: Judge,
    real: RealResults,
    rollouts: list[Rollout],
    verdicts: list[Verdict],
) -> Evaluation:
    trials, cells = [], defaultdict(list)
    for rollout, verdict in zip(rollouts, verdicts, strict=True):
        cell = rollout.checkpoint, rollout.scene.task
        trials.append(
            Trial(rollout, verdict, real.cells[cell].outcome(rollout.scene.name) if cell in real.cells else None)
        )
        cells[cell].append(trials[-1])
    distance, distances = _distances(run, data, {cell: [each.rollout for each in own] for cell, own in cells.items()})
    scores = []
    for (checkpoint, task), own in cells.items():
        outcomes: list[str] = [each.verdict.outcome for each in own]
        credits = [each.verdict.credit for each in own if each.verdict.credit is not None]
        decayed = sum(each.verdict.decayed for each in own)
        result = real.cells.get((checkpoint, task))
        scores.append(
            Score(
                checkpoint.policy,
                checkpoint.name,
                task,
                len(outcomes),
                outcomes.count("unscored"),
                *rate(outcomes, decayed),
                real_success_rate=result.rate if result else None,
                in_training_pool=checkpoint in pool,
                frechet=distances.get((checkpoint, task)),
                credit=sum(credits) / (len(credits) + decayed) if credits else None,
                decayed=decayed,
            )
        )
    comparison = agreement.compare(
        (each.task, each.real_success_rate, each.success_rate)
        for each in scores
        if each.real_success_rate is not None and each.success_rate is not None
    )
    accuracy = judge.accuracy()
    belief = trust.assess(scores, comparison.mean, data.training, accuracy)
    return Evaluation(trials, scores, comparison, belief, accuracy, distance, real.unmatched)
