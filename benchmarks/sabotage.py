"""Whether the self-checks catch a bad adapter or a bad judge: `python benchmarks/sabotage.py DEMO...`."""

import os
import sys
from collections import defaultdict
from pathlib import Path

from common import CHECKS, checks, medians, run, show

from worldeval.store import read_json

CASES = {  # none has real results to give it away
    "An adapter that ignores its signal": {"train": {"signal_dropout": 0.999999}},
    "An untrained adapter": {"train": {"steps": 1, "sketch_steps": 1}},
    "A judge that always says yes": {"judge": {"name": "bad_judges:Yes"}},
    "A judge that answers at random": {"judge": {"name": "bad_judges:Coin"}},
}


def main(demos: list[Path]) -> None:
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])  # for bad_judges.py
    found, blamed = defaultdict(list), defaultdict(list)
    for demo in demos:
        for name, changes in CASES.items():
            results = run(demo, score={"features": None}, generate={"steps": 1}, scenes_per_task=13, **changes)
            summary = read_json(results / "summary.json")
            found[name].append(checks(summary))
            reasons = summary["trust"]["reasons"] or [""]
            blamed[name].append((summary["trust"]["verdict"], reasons[0]))
    medians("Fault", CHECKS, found)
    print()
    show("Fault", "Verdict", "First reason", header=True)
    for name, own in blamed.items():
        for each in own:
            show(name, *each)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
