"""An evaluation in MLflow: a parent run, and a child for each checkpoint. docs/mlflow.md lists what they hold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from worldeval.config import Config
from worldeval.datasets.versioning import Version
from worldeval.store import key
from worldeval.tracking import Experiment, metrics, reported

Summary = dict[str, Any]
Figures = Iterator[tuple[tuple[str, ...], float | None]]
CURVES = "success_rate", "ci_low", "ci_high", "real_success_rate"


@dataclass(frozen=True)
class Part:
    """What a run of MLflow holds beside the summary's figures."""

    folder: Path  # of artifacts, among them `videos/`
    cost: dict[str, float]


def _of_run(summary: Summary) -> Figures:
    yield ("judge_accuracy",), summary["judge"]["accuracy"]
    yield from (((name,), sum(score[name] for score in summary["scores"])) for name in ("unscored", "decayed"))
    yield from (((name,), value) for name, value in (summary["agreement"] | summary["controls"]).items())
    yield ("safety_flags",), len(summary["safety"])
    for proxy, figures in summary["proxies"].items():
        yield from ((("proxy", proxy, name), value) for name, value in figures.items())
    for task, figures in summary["agreement_by_task"].items():
        yield from (((name, task), value) for name, value in figures.items())


def _along_training(summary: Summary, standing: dict[str, Any], scores: list[dict[str, Any]]) -> Figures:
    yield from (((name,), standing[name]) for name in CURVES)
    for name, column in (("credit", "credit"), (summary["frechet"], "frechet")):
        if known := [each[column] for each in scores if each[column] is not None]:
            yield (name,), fmean(known)


def _by_task(summary: Summary, scores: list[dict[str, Any]]) -> Figures:
    yield from (((name,), sum(each[name] for each in scores)) for name in ("trials", "unscored", "decayed"))
    for each in scores:
        for name, column in (("success_rate", "success_rate"), ("credit", "credit"), (summary["frechet"], "frechet")):
            yield (f"{name}_by_task", each["task"]), each[column]


def _upload(experiment: Experiment, run: str, part: Part, step: int = 0) -> None:
    """Every night lists the old checkpoints again. Their videos go up once, and later runs link to them."""
    client, videos = experiment.client, key(sorted(each.name for each in part.folder.glob("videos/*")))
    client.log_batch(run, list(metrics((((name,), amount) for name, amount in part.cost.items()), step)))
    for file in (each for each in part.folder.iterdir() if each.is_file()):
        client.log_artifact(run, str(file))
    query = f"tags.holds_videos = '{videos}' and attributes.status = 'FINISHED'"
    holder = next((each.info.run_id for each in client.search_runs([experiment.id], query, max_results=1)), run)
    if holder == run:
        client.log_artifacts(run, str(part.folder / "videos"), "videos")
        client.set_tag(run, "holds_videos", videos)
    else:
        client.set_tag(run, "mlflow.note.content", f"[Its videos]({experiment.page(holder)}/artifacts/videos)")
    client.set_tag(run, "videos_run", holder)


@reported()
def log(
    config: Config, versions: list[Version], summary: Summary, settings: Summary, whole: Part, parts: dict[str, Part]
) -> str | None:
    """`settings` repeat the evaluation, and `parts` are by checkpoint. Returns the parent's page, if it has one."""
    experiment, promotion = Experiment(config, versions), summary["promotion"] or {"decisions": []}
    client, scores = experiment.client, defaultdict(list)
    for each in summary["scores"]:
        scores[each["policy"], each["checkpoint"]].append(each)
    shared = {name: summary[name] for name in ("signal", "mode", "adapter", "adapter_version", "basis")}
    shared["judge_model"] = ", ".join(summary["judge"]["models"])
    trust = {"trust": summary["trust"]["verdict"], "trust_reasons": " ".join(summary["trust"]["reasons"])}
    champion = promotion.get("champion_before" if promotion.get("gate") else "champion")
    tags = trust | {"winner": (summary["winner"] or {}).get("checkpoint"), "champion": champion}
    decisions = {each["checkpoint"]: each["decision"] for each in promotion["decisions"]}
    known = {each["checkpoint"]: each for each in summary["checkpoints"]}
    params = {name: value for name, value in settings.items() if name not in ("root", "require")} | shared
    with experiment.run(summary["run"], params, tags | {"level": "evaluation"}) as parent:
        client.log_text(parent, yaml.safe_dump(settings, allow_unicode=True, sort_keys=False), "worldeval.yaml")
        figures = list(metrics(_of_run(summary)))
        for standing in summary["ranking"]:
            policy, name = standing["policy"], standing["checkpoint"]
            own, label = scores[policy, name], f"{policy}/{name}"
            step, along = known[label]["step"], list(_along_training(summary, standing, own))
            if len(summary["judge"]["models"]) < 2:  # or old and new scores would make one curve
                figures += metrics((((policy, *names), value) for names, value in along), step)
            about = {"policy": policy, "checkpoint": name, "step": step, "checkpoint_hash": known[label]["digest"]}
            flags = ", ".join(each["kind"] for each in summary["safety"] if each["checkpoint"] == label)
            marks = {"mlflow.parentRunId": parent, "level": "checkpoint", "decision": decisions.get(label)}
            with experiment.run(label, about | shared, trust | marks | {"safety_flags": flags or None}) as child:
                client.log_batch(child, list(metrics([*along, *_by_task(summary, own)], step)))
                _upload(experiment, child, parts[label], step)
        client.log_batch(parent, figures)
        _upload(experiment, parent, whole)
    return experiment.link(parent)
