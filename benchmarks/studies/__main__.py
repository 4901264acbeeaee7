"""`python -m benchmarks.studies STUDY FOLDER SEED...` runs a study on the testbed, and prints a Markdown table."""

import importlib
import itertools
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Literal

import typer

from benchmarks.common import show
from benchmarks.studies import lab


def main(
    study: Literal["signals", "unseen", "rates", "failures"],
    folder: Path,
    seeds: list[int],
    jobs: Annotated[int, typer.Option(min=1, help="Runs at once.")] = 1,
) -> None:
    module = importlib.import_module(f"benchmarks.studies.{study}")
    show("Seed", *module.COLUMNS, *lab.COLUMNS, header=True)
    with ProcessPoolExecutor(jobs) as pool:
        testbeds = list(pool.map(lab.build, itertools.repeat(folder), seeds))
        for cases in module.CASES[:1], module.CASES[1:]:  # the first does the work that the others share
            running = [(each, pool.submit(module.measure, each, case)) for case in cases for each in testbeds]
            for testbed, future in running:
                for row in future.result():
                    show(lab.seed_of(testbed), *row)


if __name__ == "__main__":
    typer.run(main)
