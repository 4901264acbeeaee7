"""Score: success rates, their agreement with real results, and whether to believe them."""

from collections import defaultdict
from statistics import median

import numpy as np

from worldeval.records import Rollout, Verdict
from worldeval.stats import agreement, bootstrap, trust
from worldeval.stats.checks import Checks
from worldeval.stats.choice import Outcomes, choose
from worldeval.stats.evaluation import Evaluation, Trial, judges
from worldeval.stats.proxies import side_by_side
from worldeval.stats.scores import Score, ranking, rate
from worldeval.tasks.adapter import Lesson
from worldeval.tasks.distance import distances
from worldeval.tasks.ingest import Data
from worldeval.tasks.real import OURS, Cell, RealResults
from worldeval.tasks.run import Run
from worldeval.tasks.safety import Safety
from worldeval.tasks.stage import stage


def _score(cell: Cell, verdicts: list[Verdict], real: RealResults, lesson: Lesson, frechet: float | None) -> Score:
    outcomes: list[str] = [each.outcome for each in verdicts]
    credits = [each.credit for each in verdicts if each.credit is not None]
    decayed = sum(each.decayed for each in verdicts)
    return Score(
        cell[0].policy,
        cell[0].name,
        cell[1],
        len(outcomes),
        outcomes.count("unscored"),
        *rate(outcomes, decayed),
        real_success_rate=real.cells[cell].rate if cell in real.cells else None,
        in_training_pool=cell[0].digest in lesson.pool,
        frechet=frechet,
        credit=sum(credits) / (len(credits) + decayed) if credits else None,
        decayed=decayed,
    )


def _outcomes(data: Data, labels: list[str], judged: list[tuple[Rollout, Verdict]], real: RealResults) -> Outcomes:
    rows = {label: row for row, label in enumerate(labels)}
    columns = {scene.name: column for column, scene in enumerate(data.chosen)}
    both = np.full((2, len(rows), len(columns)), np.nan)
    for rollout, verdict in judged:
        ours = 0 if verdict.decayed else {"success": 1, "failure": 0}.get(verdict.outcome)
        result, scene = real.cells.get((rollout.checkpoint, rollout.scene.task)), rollout.scene.name
        both[:, rows[rollout.checkpoint.label], columns[scene]] = ours, result.share(scene) if result else None
    return Outcomes(both[0], both[1], np.unique([each.task for each in data.chosen], return_inverse=True)[1])


def _intervals(
    data: Data, labels: list[str], outcomes: Outcomes, real: RealResults
) -> dict[str, tuple[float, float] | None]:
    known = {(cell[0].label, cell[1]): (each.rate, each.counted) for cell, each in real.cells.items()}
    tasks = sorted({each.task for each in data.chosen})
    table = np.array([[known.get((label, task), (None, None)) for task in tasks] for label in labels], float)
    return bootstrap.intervals(outcomes.predicted, outcomes.tasks, table[..., 0], table[..., 1], outcomes.real)


def _proxies(scores: list[Score], real: RealResults, distance: str | None) -> dict[str, dict[str, float | None]]:
    def column(name: str) -> dict[tuple[str, str], float]:
        return {(each.label, each.task): value for each in scores if (value := getattr(each, name)) is not None}

    theirs = {
        name: {(cell[0].label, cell[1]): each.rate for cell, each in own.items()} for name, own in real.proxies.items()
    }
    frechet = {distance: found} if distance and (found := column("frechet")) else {}
    return side_by_side(column("real_success_rate"), {OURS: column("success_rate")} | theirs, frechet)


@stage
def score(
    run: Run,
    data: Data,
    lesson: Lesson,
    real: RealResults,
    judged: list[tuple[Rollout, Verdict]],
    checks: Checks,
    safety: Safety,
) -> Evaluation:
    trials, cells = [], defaultdict(list)
    for rollout, verdict in judged:
        cell = rollout.checkpoint, rollout.scene.task
        trials.append(
            Trial(rollout, verdict, real.cells[cell].outcome(rollout.scene.name) if cell in real.cells else None)
        )
        cells[cell].append(trials[-1])
    distance, frechet = distances(run, data, [rollout for rollout, _ in judged])
    scores = [
        _score(cell, [each.verdict for each in own], real, lesson, frechet.get(cell)) for cell, own in cells.items()
    ]
    comparison = agreement.compare(
        (each.task, each.real_success_rate, each.success_rate)
        for each in scores
        if each.real_success_rate is not None and each.success_rate is not None
    )
    # Rollouts that were stopped early let a rate stray by chance, as few real trials do.
    counts = [min(each.counted or np.inf, data.stopped.get(cell[0].label, np.inf)) for cell, each in real.cells.items()]
    faults = [
        *trust.of_checks(checks),
        *trust.of_training([name for name in checks.projections if name and not lesson.projections[name]]),
        *trust.of_judges(judges(trials)),
        *trust.of_scores(scores, safety.flags),
        *trust.of_real_results(comparison, median(counts or [1])),
    ]
    belief, standings = trust.assess(faults, list(trust.gaps(checks, safety.reacting, data.horizons))), ranking(scores)
    outcomes = _outcomes(data, labels := [each.label for each in standings], judged, real)
    choice = choose(standings, outcomes, belief, safety.flags)
    agreed = comparison, _intervals(data, labels, outcomes, real), _proxies(scores, real, distance)
    return Evaluation(trials, scores, choice, *agreed, belief, checks, safety.flags, distance, real.unmatched)
