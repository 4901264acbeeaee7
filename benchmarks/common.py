"""What the benchmarks share: running the product as a user does, and printing Markdown tables."""

import csv
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median
from typing import Any

import yaml

from worldeval.report import figure

# The names of figures, and which value of each is the worst.
AGREEMENT = {"Pearson r": min, "MMRV": max, "Mean absolute error": max, "Verdicts right": min}
CHECKS = {"Judge": min, "Replay": min, "Shuffled": max, "Frozen": max}


def worldeval(*arguments: object) -> None:
    subprocess.run([Path(sys.executable).with_name("worldeval"), *map(str, arguments)], stdout=sys.stderr, check=True)


def settings(demo: Path) -> dict[str, Any]:
    return yaml.safe_load((demo / "worldeval.yaml").read_text())


def run(demo: Path, **changes: Any) -> Path:
    """The results of a demo's project with these top-level settings replaced."""
    (demo / "study.yaml").write_text(yaml.safe_dump(settings(demo) | changes))
    worldeval("run", demo / "study.yaml")
    return (demo / "results/latest").resolve()


def rows(path: Path) -> dict[tuple[str, ...], dict[str, str]]:
    """A table of rollouts, by policy, checkpoint and scene."""
    found = csv.DictReader(path.read_text().splitlines())
    return {(row["policy"], row["checkpoint"], row["scene"]): row for row in found}


def verdicts_right(results: Path) -> float:
    found = rows(results / "rollouts.csv").values()
    return fmean((row["verdict"] == "success") == (row["real_success"] == "1") for row in found)


def show(*cells: object, header: bool = False) -> None:
    texts = (figure(cell, 3) if cell is None or isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|" + ("\n" + "|---" * len(cells) + "|") * header, flush=True)


def checks(summary: dict[str, Any]) -> list[object]:
    """A value for each of CHECKS, and the verdict."""
    return [summary["judge"]["accuracy"], *summary["controls"].values(), summary["trust"]["verdict"]]


def medians(title: str, worst: dict[str, Callable[..., float]], found: dict[str, list[list[Any]]]) -> None:
    """`found` has rows of figures that end with a verdict, a row a seed. The worst of each figure is in brackets."""
    show(title, *worst, "Trusted", header=True)
    for name, own in found.items():
        *columns, verdicts = zip(*own, strict=True)
        cells = (
            "-" if None in column else f"{median(column):.3f} ({pick(column):.3f})"
            for pick, column in zip(worst.values(), columns, strict=True)
        )
        show(name, *cells, f"{verdicts.count('trusted')} of {len(verdicts)}")
