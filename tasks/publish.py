"""Publish: the result files, and the MLflow run."""

import uuid
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from worldeval import tracking
from worldeval.config import Stage
from worldeval.records import Skipped
from worldeval.report import files, page
from worldeval.stats.evaluation import Evaluation
from worldeval.stats.thresholds import Control
from worldeval.store import atomic, write_json
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage


def _summary(run: Run, data: Data, refused: list[Skipped], adapter: Path, evaluation: Evaluation) -> dict[str, Any]:
    """docs/results.md describes each key."""
    checks = evaluation.checks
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
            "accuracy": checks.figure("judge"),
        },
        "data": [
            {"name": each.folder.name, "digest": each.digest, "recorded": each.recorded} for each in data.versions
        ],
        "skipped": [{"episode": each.name, "reason": each.reason} for each in data.skipped],
        "not_ranked": [{"checkpoint": each.name, "reason": each.reason} for each in (*refused, *data.unfinished)],
        **asdict(evaluation.choice),
        "scores": list(map(vars, evaluation.scores)),
        "frechet": evaluation.distance,
        "agreement": vars(evaluation.comparison.mean),
        "agreement_by_task": {task: vars(each) for task, each in evaluation.comparison.tasks.items()},
        "agreement_intervals": evaluation.intervals,
        "proxies": evaluation.proxies,
        "unmatched_real_results": evaluation.unmatched,
        "controls": {name: checks.figure(name) for name in get_args(Control) if name != "judge"},
        "controls_missing": {name: lack for name in get_args(Control) if (lack := checks.lack(name))},
        "safety": list(map(vars, evaluation.flags)),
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
        files.write_checks(folder, evaluation.checks.probes)
        page.write(folder / "report.html", summary, evaluation.trials)
    with atomic(results.with_name("latest")) as link:
        link.symlink_to(name, target_is_directory=True)
    tracking.log_evaluation(run.config, data.versions, summary, results)
    return results
