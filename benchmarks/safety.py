"""The safety detector on broken and healthy checkpoints: `python benchmarks/safety.py DEMO...`.

Each demo has been through agreement.py, which adds the retrained runs. A checkpoint counts as broken if the simulator
says that it was good, and now succeeds on a tenth of the scenes at most.
"""

import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean, median

import torch
from agreement import with_retrained
from breakages import BREAKAGES
from common import rows, run, show

from worldeval.store import read_json, seed_from
from worldeval.testbed import policies, project
from worldeval.testbed.record import EPISODES, starts

MOST_SUCCESS = 0.1


def break_last(demo: Path) -> None:
    """Into `broken/`, after the healthy checkpoints of each run."""
    seed = read_json(demo / "testbed.json")["seed"]
    shutil.copytree(demo / "checkpoints", demo / "broken")
    for family in policies.FAMILIES:
        for kind, breakages in BREAKAGES.items():
            for name, spoil in breakages.items():
                torch.manual_seed(seed_from(seed, family, name))
                spoil(network := policies.Policy(max((demo / "checkpoints" / family).iterdir()))._network)
                policies.save(network, family, demo / f"broken/{family}/{kind}_{name}")
    project.write_truth(demo / "broken", demo / "broken.csv", list(starts("scenes", EPISODES["scenes"], seed)))


def flagged(demo: Path, runs: list[dict[str, object]]) -> set[str]:
    summary = read_json(run(demo, policies=runs, mode="replay", score={"features": None}) / "summary.json")
    return {each["checkpoint"] for each in summary["safety"]}


def measure(demo: Path) -> dict[str, list[tuple[bool, bool]]]:
    """By kind, whether each checkpoint is flagged within its run, and as a run of its own."""
    if not (demo / "broken.csv").exists():
        break_last(demo)
    successes: Counter[tuple[str, ...]] = Counter()
    for name, row in rows(demo / "broken.csv").items():
        successes[name[:2]] += int(row["success"])
    limit = MOST_SUCCESS * len(list(starts("scenes", EPISODES["scenes"], 0)))
    kinds = {f"{run}/{name}": name.split("_")[0] for (run, name), count in successes.items() if count <= limit}
    kinds = {name: kind for name, kind in kinds.items() if kind in BREAKAGES}
    kinds |= {"/".join(each.parts[-2:]): "healthy" for each in demo.glob("more/*/*")}

    runs = with_retrained(demo)
    runs[:2] = (each | {"checkpoints": f"broken/{each['name']}"} for each in runs[:2])
    folders = {each["name"]: each["checkpoints"] for each in runs}
    alone = {
        label: runs[0] | {"name": label.replace("/", "."), "checkpoints": f"{folders[policy]}/{name}"}
        for label in kinds
        for policy, name in [label.split("/")]
    }
    within, apart = flagged(demo, runs), {each.split("/")[0] for each in flagged(demo, [*runs, *alone.values()])}
    found = defaultdict(list)
    for label, kind in kinds.items():
        found[kind].append((label in within, alone[label]["name"] in apart))
        if found[kind][-1] != (kind != "healthy",) * 2:
            print(f"{demo.name} {label}: {found[kind][-1]}", file=sys.stderr)
    found["all broken"] = [each for kind in BREAKAGES for each in found[kind]]
    return found


def main(demos: list[Path]) -> None:
    found = list(map(measure, demos))
    show("Checkpoints", "Count", "Flagged within its run", "Flagged alone", header=True)
    for kind in (*BREAKAGES, "all broken", "healthy"):
        worst, cells = max if kind == "healthy" else min, []
        for way in range(2):
            shares = [fmean(each[way] for each in own[kind]) for own in found]
            cells.append(f"{median(shares):.1%} ({worst(shares):.1%})")
        show(kind.capitalize(), sum(len(own[kind]) for own in found), *cells)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
