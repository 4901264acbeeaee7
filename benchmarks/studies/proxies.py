"""`python -m benchmarks.studies.proxies DEMO...`: the world model, the Frechet distance and a mismatched simulator."""

from pathlib import Path
from unittest.mock import patch

import typer

from benchmarks.common import CHECKS, checks, run, show
from benchmarks.studies import lab, looks
from worldeval.store import read_json
from worldeval.testbed import project, record, simulator

PHYSICS = {"TOLERANCE": 0.055, "SPEED": 0.24}  # a less forgiving grasp and slower arms, each by about a fifth


def _simulate(demo: Path) -> dict[str, str]:
    """A table of results from each mismatched simulator, on the demo's scenes."""
    scenes = list(record.starts("scenes", record.EPISODES["scenes"], lab.seed_of(demo)))
    tables = {f"simulator_{wrong}": f"simulator_{wrong}.csv" for wrong in ("looks", "physics", "both")}
    with looks.drawn_by(looks.Imitated):
        project.write_truth(demo / "checkpoints", demo / tables["simulator_looks"], scenes)
    with patch.multiple(simulator, **PHYSICS):
        project.write_truth(demo / "checkpoints", demo / tables["simulator_physics"], scenes)
        with looks.drawn_by(looks.Imitated):
            project.write_truth(demo / "checkpoints", demo / tables["simulator_both"], scenes)
    return tables


def main(demos: list[Path]) -> None:
    summaries = {
        lab.seed_of(demo): read_json(
            run(demo, score={"real_results": "real.csv", "proxies": _simulate(demo)}) / "summary.json"
        )
        for demo in demos
    }
    show("Seed", "Proxy", "Pearson r", "MMRV", "Mean absolute error", "Regret", header=True)
    for seed, summary in summaries.items():
        for name, figures in summary["proxies"].items():
            show(seed, name, *(figures[each] for each in ("pearson", "mmrv", "mae", "regret")))
    print()
    show("Seed", *CHECKS, "Trust", header=True)
    for seed, summary in summaries.items():
        show(seed, *checks(summary))


if __name__ == "__main__":
    typer.run(main)
