"""How few recorded failures are enough, and of what kind? The lab has only these and the demonstrations."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import settings
from benchmarks.studies import lab
from worldeval.testbed import policies, project, record, script, workdir
from worldeval.testbed.simulator import HOME, TASKS, play

NEAR = 0.1  # the furthest that a near miss aims off, along each axis; a grasp holds within 0.07


class Case(NamedTuple):
    kind: str
    failures: int  # of each task
    successes: bool = False  # whether the tries that succeeded on the way are kept too


COLUMNS = ["Kind", "Failures a task", "Their successes", "Classifier"]
CASES = [
    Case("near misses", 0),
    Case("blunders", 50),
    *(Case("near misses", count) for count in (20, 50)),
    *(Case("rollouts", count, successes=True) for count in (20, 50, 150)),
]


def _try(kind: str, start: record.Start, checkpoints: Path) -> tuple[np.ndarray, str | None]:
    """Actions, and the checkpoint that gave them."""
    if kind == "near misses":
        return script.demonstrate(start.state, start.rng.uniform(-NEAR, NEAR, (3, 2))), None
    if kind == "blunders":  # it never grips, or barely moves
        share = np.tile([1, 1, 0], 2) if start.rng.random() < 0.5 else start.rng.uniform(0, 0.5)
        return (HOME.ravel() + (script.demonstrate(start.state) - HOME.ravel()) * share).astype(np.float32), None
    family = start.rng.choice(list(policies.FAMILIES))
    checkpoint = sorted((checkpoints / family).iterdir())[start.rng.choice(workdir.POOL)]
    return project._plans(checkpoint, [start])[0], f"{family}/{checkpoint.name}"


def _record(root: Path, case: Case) -> None:
    wanted = dict.fromkeys(TASKS, case.failures)
    for start in record.starts(case.kind, 20 * case.failures, lab.seed_of(root)):
        if wanted[start.state.task]:
            actions, checkpoint = _try(case.kind, start, root / "checkpoints")
            failed = not play(start.state, actions)[-1].success
            wanted[start.state.task] -= failed
            if failed or case.successes:
                record.write_episode(root / "tries", start, actions, checkpoint)


def measure(testbed: Path, case: Case) -> list[lab.Row]:
    root = lab.beside(testbed, "failures", *case)
    _record(root, case)
    data = [each for each in settings(root)["data"] if each["use"] == "scenes" or each.get("demonstrations")]
    judges = {"fixed": {"name": "benchmarks.studies.fixed_judge:borrow", "model": str(root / "worldeval.yaml")}}
    if case.failures:  # with none, the classifier refuses to run
        data.append({"path": "tries", "use": "training"})
        judges["own"] = {"name": "classifier"}
    labels = case.kind, case.failures, "kept" if case.successes else "dropped"
    return [[*labels, name, *lab.evaluate(root, data=data, judge=judge)] for name, judge in judges.items()]
