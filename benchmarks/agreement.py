"""The demo's agreement with the simulator: `python benchmarks/agreement.py FOLDER SEED...` prints Markdown tables.

For each seed it runs the demo, trains both policies again from another seed, and adds those runs to the project.
"""

import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from common import AGREEMENT, CHECKS, checks, medians, rows, run, settings, show, worldeval

from worldeval.stats.agreement import compare
from worldeval.store import read_json
from worldeval.testbed import policies, project
from worldeval.testbed.cloning import clone
from worldeval.testbed.record import EPISODES, starts


def retrain(demo: Path, seed: int) -> None:
    """`more/` has each run and its retrained twin, and `mixed/` has both in one folder, as if they were one run."""
    if (demo / "more.csv").exists():
        return
    shutil.copytree(demo / "checkpoints", demo / "more")
    shutil.copytree(demo / "checkpoints", demo / "mixed")
    for family in policies.FAMILIES:
        clone(family, demo / f"more/{family}-again", seed + 1000)
        for each in (demo / f"more/{family}-again").iterdir():
            shutil.copytree(each, demo / f"mixed/{family}/again-{each.name}")
    project.write_truth(demo / "more", demo / "more.csv", list(starts("scenes", EPISODES["scenes"], seed)))


def with_retrained(demo: Path) -> list[dict[str, object]]:
    own = settings(demo)["policies"]
    return own + [each | {"name": f"{each['name']}-again", "checkpoints": f"more/{each['name']}-again"} for each in own]


def figures(results: Path, ending: str = "") -> list[object]:
    """Of the policies whose names have this ending."""
    summary = read_json(results / "summary.json")
    scores = [each for each in summary["scores"] if each["policy"].endswith(ending)]
    mean = compare((each["task"], each["real_success_rate"], each["success_rate"]) for each in scores).mean
    own = [row for name, row in rows(results / "rollouts.csv").items() if name[0].endswith(ending)]
    right = fmean((row["verdict"] == "success") == (row["real_success"] == "1") for row in own)
    return [*vars(mean).values(), right, *checks(summary)]


def main(folder: Path, seeds: list[int]) -> None:
    found, refusals = defaultdict(list), []
    for seed in seeds:
        worldeval("demo", "--workdir", demo := folder / f"seed{seed}", "--seed", seed)
        for signal in ("action", "policy2vec"):
            found[signal].append(figures(max(demo.glob(f"results/*-replay-{signal}-*"))))
        retrain(demo, seed)
        added = run(demo, policies=with_retrained(demo), score={"real_results": "more.csv", "features": None})
        found["action, retrained"].append(figures(added, "-again"))
        mixed = [each | {"checkpoints": f"mixed/{each['name']}"} for each in settings(demo)["policies"]]
        latents = run(demo, policies=mixed, signal="policy2vec", score={"features": None})
        summaries = [read_json(each / "summary.json") for each in (added, latents)]
        refused = ["again" in each["checkpoint"] for each in summaries[1]["not_ranked"]]
        tuned = sum(each["work"]["train"]["computed"] for each in summaries)
        refusals.append([seed, sum(refused), len(refused) - sum(refused), tuned, len(summaries[0]["safety"])])
    medians("Signal", AGREEMENT | CHECKS, found)
    print()
    show("Seed", "Retrained refused", "Others refused", "New fine-tunes", "Safety flags", header=True)
    for each in refusals:
        show(*each)


if __name__ == "__main__":
    main(Path(sys.argv[1]), list(map(int, sys.argv[2:])))
