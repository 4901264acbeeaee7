"""Publish: the result files, and the MLflow run."""

import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from worldeval import tracking
from worldeval.config import Stage
from worldeval.records import Skipped
from worldeval.report import files, page
from worldeval.stats.evaluation import Evaluation
from worldeval.stats.scores import ranking
from worldeval.store import atomic, write_json
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage


def _summary(run: Run, data: Data, refused: list[Skipped], adapter: Path, evaluation: Evaluation) -> dict[str, Any]:
    """docs/results.md describes each key."""
    return {
        "format_version": 1,
        "signal": run.config.signal,
        "mode": data.mode,
        "horizon_seconds": data.horizons or None,
        "cameras": data.cutter.cameras,
        "model": run.config.model.weights,
        "adapter": adapter.name,
        "judge": {
            "models": sorted({trial.verdict.judge for trial in evaluation.trials} - {""}),
            "accuracy": evaluation.judge_accuracy,
        },
        "data": [
            {"name": each.folder.name, "digest": each.digest, "recorded": each.recorded} for each in data.versions
        ],
        "skipped": [{"episode": each.name, "reason": each.reason} for each in data.skipped],
        "not_ranked": [{"checkpoint": each.name, "reason": each.reason} for each in (*refused, *data.unfinished)],
        "ranking": list(map(vars, ranking(evaluation.scores))),
        "scores": list(map(vars, evaluation.scores)),
        "frechet": evaluation.distance,
        "agreement": vars(evaluation.comparison.mean),
        "agreement_by_task": {task: vars(each) for task, each in evaluation.comparison.tasks.items()},
        "unmatched_real_results": evaluation.unmatched,
        "controls": {"replay": None, "shuffled": None, "frozen": None},
        "trust": vars(evaluation.trust),
        "work": {name: run.store.work(name) for name in get_args(Stage)},
    }


@stage
def publish(run: Run, data: Data, refused: list[Skipped], adapter: Path, evaluation: Evaluation) -> Path:
    """The folder of the results. It appears whole, and only then does `results/latest` move to it."""
    name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{data.mode}-{run.config.signal}-{uuid.uuid4().hex[:4]}"
    results = run.config.root / "results" / name
    summary = _summary(run, data, refused, adapter, evaluation)
    with atomic(results) as folder:
        write_json(folder / "summary.json", summary)
        files.write_rollouts(folder, evaluation.trials)
        page.write(folder / "report.html", summary, evaluation.trials)
    with atomic(results.with_name("latest")) as link:
        link.symlink_to(name, target_is_directory=True)
    tracking.log_evaluation(run.config, data.versions, summary, results)
    return results
