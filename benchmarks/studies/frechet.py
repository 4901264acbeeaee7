"""`python -m benchmarks.studies.frechet DEMO...`: the Frechet distance along each training run of finished demos."""

import itertools
from pathlib import Path
from statistics import fmean

import typer

from benchmarks.common import show
from benchmarks.studies import lab
from worldeval.store import read_json


def main(demos: list[Path]) -> None:
    show("Seed", "Checkpoint", "True success", "Predicted success", "Frechet distance", header=True)
    for demo in demos:
        scores = read_json(demo / "results/latest/summary.json")["scores"]
        for name, tasks in itertools.groupby(scores, lambda each: f"{each['policy']}/{each['checkpoint']}"):
            figures = ((each["real_success_rate"], each["success_rate"], each["frechet"]) for each in tasks)
            show(lab.seed_of(demo), name, *map(fmean, zip(*figures, strict=True)))


if __name__ == "__main__":
    typer.run(main)
