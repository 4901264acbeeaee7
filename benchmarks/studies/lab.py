"""The studies' projects, and the figures of a run."""

import os
import re
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.common import CHECKS, checks, run, settings
from worldeval.stats import agreement, tables
from worldeval.store import read_json
from worldeval.testbed import project

COLUMNS = ["Pearson r", "MMRV", "Mean absolute error", "Bias", *CHECKS, "Trust"]
SHARED = "data", "rollouts", "checkpoints", "real.csv", "worldeval.yaml", ".worldeval/store"

Row = list[object]

# Configs name a judge and a policy that are in this package.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.getenv("PYTHONPATH")]))


def build(folder: Path, seed: int) -> Path:
    """The demo's project, not yet run."""
    testbed = project.build(folder.absolute() / f"seed{seed}/testbed", seed).parent
    (testbed / ".worldeval/store").mkdir(parents=True, exist_ok=True)
    return testbed


def seed_of(testbed: Path) -> int:
    return settings(testbed)["seed"]


def beside(testbed: Path, *names: object) -> Path:
    """A project with the same files and store, and a lock of its own, so that it can run at the same time."""
    root = testbed.with_name("-".join(re.findall(r"\w+", str(names).lower())))
    (root / ".worldeval").mkdir(parents=True, exist_ok=True)
    for name in SHARED:
        if not (root / name).is_symlink():
            (root / name).symlink_to(testbed / name)
    return root


def evaluate(root: Path, truth: str = "real.csv", **changes: Any) -> Row:
    """The run is not given the `truth`, so its trust rests on the self-checks alone, as it would in a lab."""
    summary, real = (
        read_json(run(root, score={"features": None}, generate={"steps": 1}, **changes) / "summary.json"),
        tables.read(root / truth),
    )
    rates = [
        (
            each["task"],
            real[tables.Entry.of(each["task"], each["policy"], each["checkpoint"])].rate,
            each["success_rate"] or 0.0,  # there is none where every video decayed
        )
        for each in summary["scores"]
    ]
    found = agreement.compare(rates).mean
    return [found.pearson, found.mmrv, found.mae, fmean(ours - true for _, true, ours in rates), *checks(summary)]
