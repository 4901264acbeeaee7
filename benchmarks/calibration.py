"""The calibrated sampler beside the full one: `python benchmarks/calibration.py DEMO...` prints a Markdown table."""

import sys
from pathlib import Path
from statistics import fmean

from common import rows, run, show

from worldeval.store import read_json


def main(demos: list[Path]) -> None:
    show("Demo", "Steps", "Pearson r", "MMRV", "Mean absolute error", "Verdicts as the full sampler's", header=True)
    for demo in demos:
        score = {"real_results": "real.csv", "features": None}
        full, fast = (run(demo, score=score, generate={"calibrate": each}) for each in (False, True))
        for results in (full, fast):
            summary, pairs = (
                read_json(results / "summary.json"),
                (rows(each / "rollouts.csv") for each in (full, results)),
            )
            same = fmean(
                one["verdict"] == other["verdict"] for one, other in zip(*map(dict.values, pairs), strict=True)
            )
            show(demo.name, summary["sampler"]["steps"], *summary["agreement"].values(), same)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
