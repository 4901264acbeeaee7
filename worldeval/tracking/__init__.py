"""MLflow: where a project logs, and what all its runs carry."""

import json
import os
import platform
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from worldeval import lineage
from worldeval.config import Config
from worldeval.errors import WorldEvalError
from worldeval.store import key

if TYPE_CHECKING:
    from worldeval.datasets.versioning import Version


def tracking_uri(config: Config) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or config.database


def connect(config: Config) -> MlflowClient:
    if tracking_uri(config) == config.database and not (database := config.state / "mlflow.db").exists():
        # MLflow makes its tables one by one, and cannot open a database in which that was interrupted.
        with TemporaryDirectory(dir=config.state) as scratch:
            MlflowClient(f"sqlite:///{scratch}/mlflow.db").search_experiments()
            if not database.exists():
                Path(scratch, "mlflow.db").replace(database)
    return MlflowClient(tracking_uri(config))


@contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        cause = lineage.public(str(error).partition("\n")[0])
        raise WorldEvalError(f"MLflow failed: {cause}\nAll finished work is kept. Run again once it answers.") from None


def _params(settings: dict[str, Any]) -> Iterator[Param]:
    """A section's settings each get a name. Below that, keys are users' text, which MLflow may reject in a name."""
    for name, value in settings.items():
        named = {f"{name}.{inner}": each for inner, each in value.items()} if isinstance(value, dict) else {name: value}
        for full, each in named.items():
            yield Param(full, (each if isinstance(each, str) else json.dumps(each))[:6000])


def metrics(figures: Iterable[tuple[tuple[str, ...], float | None]], step: int = 0) -> Iterator[Metric]:
    """A part of a name that MLflow would reject is mended, and gets a hash so that it stays distinct."""
    for names, value in figures:
        if value is not None:
            mended = {part: re.sub(r"[^\w -]", "_", part)[:50] for part in names}
            name = "/".join(part if mended[part] == part else f"{mended[part]}-{key(part)[:6]}" for part in names)
            yield Metric(name, value, int(time.time() * 1000), step)


class Experiment:
    def __init__(self, config: Config, versions: list[Version], suffix: str = "") -> None:
        self.client, self._uri, self._versions = connect(config), tracking_uri(config), versions
        if found := self.client.get_experiment_by_name(name := config.title + suffix):
            if found.lifecycle_stage == "deleted":  # its name stays taken, and it accepts no runs
                self.client.restore_experiment(found.experiment_id)
            self.id: str = found.experiment_id
        else:
            served = self._uri.startswith(("http", "databricks"))  # a server chooses where artifacts go
            kind = {"mlflow.experimentKind": "custom_model_development"}  # or the UI opens on traces, not on runs
            self.id = self.client.create_experiment(name, None if served else config.artifacts.as_uri(), kind)
        # A project's runs take turns, so any that it has open were killed.
        self._owner = key(platform.node(), str(config.root.resolve()))
        for each in self.client.search_runs([self.id], f"tags.owner = '{self._owner}' and status = 'RUNNING'"):
            self.client.set_terminated(each.info.run_id, "KILLED")

    def page(self, run: str) -> str:
        return f"#/experiments/{self.id}/runs/{run}"

    def link(self, run: str) -> str | None:
        """Only a server has pages."""
        return f"{lineage.public(self._uri).rstrip('/')}/{self.page(run)}" if self._uri.startswith("http") else None

    @contextmanager
    def run(self, name: str, params: dict[str, Any], tags: dict[str, object]) -> Iterator[str]:
        tags = lineage.code() | tags | {"owner": self._owner}
        given = {tag: str(value)[:5000] for tag, value in tags.items() if value is not None}
        run, status = self.client.create_run(self.id, run_name=name, tags=given).info.run_id, "FAILED"
        try:
            data = {"data_version": " ".join(version.digest for version in self._versions)}
            self.client.log_batch(run, params=list(_params(params | data)))
            inputs = [
                DatasetInput(
                    Dataset(each.folder.name, each.digest, "local", json.dumps({"uri": str(each.folder)})),
                    [InputTag("recorded_by_dvc", json.dumps(each.recorded))],
                )
                for each in self._versions
            ]
            self.client.log_inputs(run, inputs)
            yield run
            status = "FINISHED"
        finally:
            self.client.set_terminated(run, status)
