"""Timing 100 checkpoints and 20,100 cached rollouts: `python benchmarks/scale.py DEMO FOLDER` prints a table.

DEMO is a finished demo, and FOLDER gets the larger project. To fill its store, the demo's videos stand in for new ones.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any
from unittest.mock import patch

import yaml
from common import rows, settings, show, worldeval

from worldeval.flows.evaluate import evaluate
from worldeval.store import atomic, read_json
from worldeval.tasks.batch import Batch
from worldeval.tasks.rig import Drawn, Rig
from worldeval.tasks.safety import detect
from worldeval.testbed.record import record_scripted

CHECKPOINTS, SCENES = 50, 67  # of each policy, and of each task


def build(demo: Path, root: Path) -> None:
    shutil.copytree(demo / ".worldeval/store", root / ".worldeval/store", copy_function=os.link)
    for name in ("mlflow.db", "hashes"):
        (shutil.copy if name == "mlflow.db" else shutil.copytree)(
            demo / ".worldeval" / name, root / ".worldeval" / name
        )
    record_scripted(root / "scenes", "scenes", SCENES, settings(demo)["seed"])
    for run in (demo / "checkpoints").iterdir():
        for step, source in zip(range(CHECKPOINTS), cycle(sorted(run.iterdir())), strict=False):
            (shutil.copytree(source, root / f"checkpoints/{run.name}/{step}") / "step").write_text(str(step))
    data = [
        {"path": "scenes", "use": "scenes"},
        *(each | {"path": str(demo / each["path"])} for each in settings(demo)["data"][1:]),
    ]
    changes = {
        "name": demo.name,
        "adapter": "pinned",
        "data": data,
        "scenes_per_task": SCENES,
        "score": {"features": None},
    }
    (root / "worldeval.yaml").write_text(yaml.safe_dump(settings(demo) | changes))
    results = demo / "results/latest"
    videos = cycle(results / row["video"] for row in rows(results / "rollouts.csv").values())

    def borrow(rig: Rig, batches: list[Batch], client: None) -> Iterator[Drawn]:
        for take in (take for batch in batches for take in batch.takes):
            with atomic(take.video) as scratch:
                shutil.copyfile(next(videos), scratch)
            yield take, {}

    with patch.object(Rig, "draw", borrow):
        evaluate.fn(root / "worldeval.yaml", until="verify")
    evaluate.fn(root / "worldeval.yaml", until="check")


def scoring_seconds(root: Path) -> float:
    """From the last verdict to the end of the run: safety, statistics, the result files, the report and MLflow."""
    starts = []

    def detecting(*given: Any) -> Any:
        starts.append(time.monotonic())
        return detect(*given)

    with patch("worldeval.flows.evaluate.detect", detecting):
        evaluate.fn(root / "worldeval.yaml")
    return time.monotonic() - starts[0]


def main(demo: Path, root: Path) -> None:
    if not root.exists():
        build(demo, root)
    show("Project", "Command", "Rollouts", "Seconds", header=True)
    for project, command in [(demo, "run"), (root, "run"), (root, "run"), (root, "nightly"), (root, "nightly")]:
        before, start = (project / "results/latest").resolve(), time.monotonic()
        worldeval(command, project / "worldeval.yaml")
        seconds, after = time.monotonic() - start, (project / "results/latest").resolve()
        rollouts = sum(each["trials"] for each in read_json(after / "summary.json")["scores"]) * (before != after)
        show(project.name, command, rollouts, round(seconds))
    show(root.name, "scoring and the report alone", "", round(scoring_seconds(root)))


if __name__ == "__main__":
    main(*(Path(each).absolute() for each in sys.argv[1:]))
