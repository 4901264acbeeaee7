"""Adapters in MLflow's model registry. A project is a registered model, and each of its adapters is a version."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from mlflow.exceptions import MlflowException

from worldeval import lineage
from worldeval.config import PINNED, Config
from worldeval.errors import WorldEvalError
from worldeval.progress import say
from worldeval.store import atomic, read_json, write_json
from worldeval.tracking import Experiment, connect, metrics, reported

if TYPE_CHECKING:
    from worldeval.datasets.versioning import Version

ABSENT = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")  # the second is for an alias


class Entry(NamedTuple):
    version: int
    name: str  # in the store
    run: str  # that trained it


def _look_up(config: Config, wanted: str) -> Entry | None:
    client = connect(config)
    get = client.get_model_version if wanted.isdecimal() else client.get_model_version_by_alias
    try:
        found = get(config.title, wanted)
    except MlflowException as error:
        if error.error_code in ABSENT:
            return None
        raise
    return Entry(int(found.version), found.tags["adapter"], found.run_id)


@reported()
def find(config: Config, wanted: str) -> Entry:
    """By an alias or a version's number."""
    if not (entry := _look_up(config, wanted)):
        raise WorldEvalError(
            f"MLflow's model '{config.title}' has no adapter '{wanted}', and this run starts no fine-tune. "
            "Run the `train` deployment, or `worldeval run CONFIG --until train --pin`."
        )
    return entry


@reported()
def holding(config: Config, name: str) -> Entry | None:
    """The version that is the store's adapter of this name."""
    found = connect(config).search_model_versions(f"tags.adapter = '{name}'")
    return next((Entry(int(each.version), name, each.run_id) for each in found if each.name == config.title), None)


@reported()
def download(config: Config, entry: Entry, folder: Path, lesson: Path) -> None:
    client = connect(config)
    with TemporaryDirectory(dir=config.state) as scratch:
        client.download_artifacts(entry.run, "", scratch)
        write_json(lesson, read_json(Path(scratch, "lesson.json")))
        if not folder.exists():
            with atomic(folder) as whole:
                shutil.move(Path(scratch, "adapter"), whole)


def _register(config: Config, versions: list[Version], folder: Path, lesson: Path, cost: dict[str, float]) -> int:
    experiment = Experiment(config, versions, " adapters")
    client, settings = experiment.client, lineage.settings(config)
    params = {name: settings[name] for name in ("preset", "seed", "model", "clip", "train")} | {"adapter": folder.name}
    with experiment.run(f"adapter-{folder.name[:8]}", params, {}) as run:
        losses = enumerate(read_json(folder / "losses.json"), 1)
        curve = [each for step, loss in losses for each in metrics([(("loss",), loss)], step)]
        client.log_batch(run, [*curve, *metrics(((name,), amount) for name, amount in cost.items())])
        client.log_artifacts(run, str(folder), "adapter")
        client.log_dict(run, read_json(lesson), "lesson.json")
    with suppress(MlflowException):  # it exists; any other fault shows in the next call
        client.create_registered_model(config.title, description="The world model's adapters.")
    source = f"{client.get_run(run).info.artifact_uri}/adapter"
    return int(client.create_model_version(config.title, source, run, {"adapter": folder.name}).version)


@reported()
def pin(config: Config, version: int) -> None:
    connect(config).set_registered_model_alias(config.title, PINNED, str(version))
    say(f"Nights use version {version} of the adapter, which has the alias `{PINNED}`.")


@reported()
def add(
    config: Config, versions: list[Version], folder: Path, lesson: Path, cost: dict[str, float], pinning: bool
) -> int:
    """The adapter's version, which is new unless it was registered before."""
    known = holding(config, folder.name)
    version = known.version if known else _register(config, versions, folder, lesson, cost)
    if pinning or not _look_up(config, PINNED):
        pin(config, version)
    return version


@reported()
def calibration(config: Config, version: int, name: str) -> dict[str, Any] | None:
    found = connect(config).get_model_version(config.title, str(version)).tags.get(f"calibration.{name}")
    return json.loads(found) if found else None


@reported()
def calibrate(config: Config, version: int, name: str, proof: dict[str, Any]) -> None:
    """Keep it with the adapter, so that every machine uses the same sampler."""
    connect(config).set_model_version_tag(config.title, str(version), f"calibration.{name}", json.dumps(proof))
