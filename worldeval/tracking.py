"""Logging to MLflow: a run for each evaluation, and one for each adapter, which many evaluations share."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param

from worldeval.config import Config
from worldeval.datasets.versioning import Version
from worldeval.store import key, read_json


def tracking_uri(config: Config) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{config.state / 'mlflow.db'}"


def _experiment(config: Config, suffix: str = "") -> tuple[MlflowClient, str]:
    client, name = MlflowClient(tracking_uri(config)), config.root.resolve().name + suffix
    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "deleted":  # its name stays taken, and it accepts no runs
            client.restore_experiment(found.experiment_id)
        return client, found.experiment_id
    served = tracking_uri(config).startswith(("http", "databricks"))  # a server chooses where artifacts go
    return client, client.create_experiment(name, None if served else (config.state / "artifacts").as_uri())


def _params(settings: dict[str, Any]) -> Iterator[Param]:
    """A section's settings each get a name. Below that, keys are users' text, which MLflow may reject in a name."""
    for name, value in settings.items():
        named = {f"{name}.{inner}": each for inner, each in value.items()} if isinstance(value, dict) else {name: value}
        for full, each in named.items():
            yield Param(full, (each if isinstance(each, str) else json.dumps(each))[:6000])


@contextmanager
def _run(
    client: MlflowClient, experiment: str, name: str, params: dict[str, Any], versions: list[Version]
) -> Iterator[str]:
    run = client.create_run(experiment, run_name=name).info.run_id
    status = "FAILED"
    try:
        params["data_version"] = " ".join(version.digest for version in versions)
        client.log_batch(run, params=list(_params(params)))
        inputs = [
            DatasetInput(
                Dataset(each.folder.name, each.digest, "local", json.dumps({"uri": str(each.folder)})),
                [InputTag("recorded_by_dvc", json.dumps(each.recorded))],
            )
            for each in versions
        ]
        client.log_inputs(run, inputs)
        yield run
        status = "FINISHED"
    finally:
        client.set_terminated(run, status)


def _metric(names: tuple[str, ...], value: float, step: int = 0) -> Metric:
    """A part that MLflow would reject is mended, and gets a hash so that it stays distinct."""
    mended = {part: re.sub(r"[^\w -]", "_", part)[:50] for part in names}
    name = "/".join(part if mended[part] == part else f"{mended[part]}-{key(part)[:6]}" for part in names)
    return Metric(name, value, int(time.time() * 1000), step)


def log_adapter(config: Config, versions: list[Version], adapter: Path) -> None:
    client, experiment = _experiment(config, " adapters")
    if client.search_runs([experiment], f"params.adapter = '{adapter.name}' and attributes.status = 'FINISHED'"):
        return
    params = config.model_dump(mode="json", include={"preset", "seed", "model", "clip", "train"})
    with _run(client, experiment, f"adapter-{adapter.name[:8]}", params | {"adapter": adapter.name}, versions) as run:
        losses = read_json(adapter / "losses.json")
        client.log_batch(run, [_metric(("loss",), loss, step) for step, loss in enumerate(losses, 1)])
        client.log_artifacts(run, str(adapter), "adapter")


def _figures(summary: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], float | None]]:
    yield ("judge_accuracy",), summary["judge"]["accuracy"]
    yield from (((name,), sum(score[name] for score in summary["scores"])) for name in ("unscored", "decayed"))
    yield from (((name,), value) for name, value in (summary["agreement"] | summary["controls"]).items())
    yield ("safety_flags",), len(summary["safety"])
    for proxy, figures in summary["proxies"].items():
        yield from ((("proxy", proxy, name), value) for name, value in figures.items())
    for task, figures in summary["agreement_by_task"].items():
        yield from (((name, task), value) for name, value in figures.items())
    for each in summary["ranking"]:
        yield ("success_rate", each["policy"], each["checkpoint"]), each["success_rate"]
    for each in summary["scores"]:
        cell = each["policy"], each["checkpoint"], each["task"]
        yield ("success_rate", *cell), each["success_rate"]
        yield ("credit", *cell), each["credit"]
        yield (summary["frechet"], *cell), each["frechet"]


def log_evaluation(config: Config, versions: list[Version], summary: dict[str, Any], results: Path) -> None:
    client, experiment = _experiment(config)
    params = config.model_dump(mode="json", exclude={"root"}) | {name: summary[name] for name in ("adapter", "mode")}
    with _run(client, experiment, results.name, params, versions) as run:
        client.set_tag(run, "trust", summary["trust"]["verdict"])
        client.set_tag(run, "trust_reasons", " ".join(summary["trust"]["reasons"])[:5000])
        if summary["winner"]:
            client.set_tag(run, "winner", summary["winner"]["checkpoint"])
        client.log_batch(run, [_metric(names, value) for names, value in _figures(summary) if value is not None])
        client.log_artifacts(run, str(results))
