"""Publish: the result files, the MLflow runs and the artifacts in Prefect."""

import uuid
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from worldeval import lineage
from worldeval.choices import Stage
from worldeval.judges import Judge
from worldeval.records import Skipped
from worldeval.report import files, page
from worldeval.stats.evaluation import Evaluation, judges
from worldeval.stats.promotion import Promotion
from worldeval.stats.thresholds import Control
from worldeval.store import FORMAT, MANIFEST, atomic, key, read_json, write_json
from worldeval.tasks import announce, verify
from worldeval.tasks.adapter import Adapter
from worldeval.tasks.ingest import Data, hashes
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage
from worldeval.tasks.studio import Studio
from worldeval.tracking import evaluations

COSTS = "gpu_seconds", "model_seconds", "judge_input_tokens", "judge_output_tokens"


@dataclass(frozen=True)
class Findings:
    data: Data
    refused: list[Skipped]
    adapter: Adapter
    evaluation: Evaluation
    basis: str
    calibration: dict[str, Any] | None = None


def basis(run: Run, studio: Studio, judge: Judge) -> str:
    """A hash of all that a score depends on, but for its checkpoint. Scores on two bases cannot be compared."""
    return key(studio.identity, verify.identity(run, judge), run.config.judge.tasks)


def _cost(run: Run, on: Iterable[object]) -> dict[str, float]:
    spent = [run.spent[each] for each in set(on) & run.spent.keys()]
    return {name: round(sum(each.get(name, 0) for each in spent), 3) for name in COSTS}


def _summary(run: Run, name: str, findings: Findings, promotion: Promotion | None) -> dict[str, Any]:
    """docs/results.md describes each key."""
    data, evaluation, checks = findings.data, findings.evaluation, findings.evaluation.checks
    return {
        "format_version": FORMAT,
        "project": run.config.title,
        "run": name,
        "basis": key(findings.basis, judges(evaluation.trials))[:12],
        "code_version": lineage.code()["code_version"],
        "signal": run.config.signal,
        "mode": data.mode,
        "horizon_seconds": data.horizons or None,
        "cameras": data.cutter.cameras,
        "model": run.config.model.weights,
        "sampler": run.config.generate.model_dump(mode="json", include={"steps", "guidance", "lora", "fp8"}),
        "calibration": findings.calibration,
        "adapter": findings.adapter.folder.name,
        "adapter_version": findings.adapter.version,
        "checkpoints": [{"checkpoint": each.label, "digest": each.digest, "step": each.step} for each in data.selected],
        "judge": {
            "models": judges(evaluation.trials),
            "accuracy": checks.figure("judge"),
        },
        "data": [
            {"name": each.folder.name, "digest": each.digest, "recorded": each.recorded} for each in data.versions
        ],
        "skipped": [{"episode": each.name, "reason": each.reason} for each in data.skipped],
        "not_ranked": [
            {"checkpoint": each.name, "reason": each.reason} for each in (*findings.refused, *data.unfinished)
        ],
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
        "promotion": promotion and asdict(promotion),
        "cost": _cost(run, run.spent),
        "work": {name: run.store.work(name) for name in get_args(Stage)},
    }


def _repeatable(run: Run, findings: Findings) -> dict[str, Any]:
    """Settings that give the same results from any folder, or else say what has changed since."""
    data, settings = findings.data, lineage.settings(run.config)
    settings["select"]["checkpoints"] = [each.label for each in data.selected]
    settings["select"]["stopped"] = data.stopped
    stored = [each for each in data.selected if each.path.is_absolute()]  # a served policy has no files
    fixed = {"adapter": str(findings.adapter.version), "mode": data.mode}
    return settings | fixed | {"require": hashes(data.versions, stored)}


def _log(run: Run, findings: Findings, results: Path, summary: dict[str, Any]) -> str | None:
    """A checkpoint's run gets its rollouts, and the parent all the rest."""
    trials = defaultdict(list)
    for each in findings.evaluation.trials:
        trials[each.rollout.checkpoint].append(each)
    with TemporaryDirectory(dir=run.config.state) as scratch:
        files.write_checks(whole := Path(scratch, "whole"), findings.evaluation.checks.probes)
        for name in ("summary.json", "report.html", "rollouts.csv"):
            (whole / name).symlink_to(results / name)
        parts = {}
        for number, (checkpoint, own) in enumerate(trials.items()):
            files.write_rollouts(folder := Path(scratch, str(number)), own)
            cost = _cost(run, [checkpoint, *(each.rollout.video for each in own)])
            parts[checkpoint.label] = evaluations.Part(folder, cost)
        settings, parent = _repeatable(run, findings), evaluations.Part(whole, summary["cost"])
        return evaluations.log(run.config, findings.data.versions, summary, settings, parent, parts)


@stage
def publish(run: Run, findings: Findings, promotion: Promotion | None = None) -> announce.Published:
    """The folder of the results appears whole, and only then does `results/latest` move to it."""
    name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{findings.data.mode}-{run.config.signal}-{uuid.uuid4().hex[:4]}"
    results, evaluation = run.config.root / "results" / name, findings.evaluation
    with atomic(results) as folder:
        write_json(folder / "summary.json", _summary(run, name, findings, promotion))
        summary = read_json(folder / "summary.json")
        files.write_rollouts(folder, evaluation.trials)
        files.write_checks(folder, evaluation.checks.probes)
        page.write(folder / "report.html", summary, evaluation.trials)
        (folder / MANIFEST).write_text(run.store.manifest())
    with atomic(results.with_name("latest")) as link:
        link.symlink_to(name, target_is_directory=True)
    published = announce.Published(results, summary, _log(run, findings, results, summary))
    announce.show(published)
    return published
