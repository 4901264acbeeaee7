"""The demo's agreement with the simulator: `python benchmarks/agreement.py FOLDER SEED...` prints a Markdown table.

For each seed it runs the demo, and then an adapter that is trained as long with no signal.
"""

import csv
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import yaml

from worldeval.report import figure
from worldeval.store import read_json


def worldeval(*arguments: object) -> None:
    subprocess.run([Path(sys.executable).with_name("worldeval"), *map(str, arguments)], stdout=sys.stderr, check=True)


def row(seed: str, results: Path) -> str:
    summary = read_json(results / "summary.json")
    rollouts = list(csv.DictReader((results / "rollouts.csv").read_text().splitlines()))
    matching = sum((each["verdict"] == "success") == (each["real_success"] == "1") for each in rollouts) / len(rollouts)
    middling = Counter(each["task"] for each in summary["scores"] if 0.2 <= each["real_success_rate"] <= 0.8)
    figures = (figure(value, 3, "undefined") for value in (*summary["agreement"].values(), matching))
    fewest = min(middling[task] for task in summary["agreement_by_task"])
    return f"| {seed} | {summary['signal']} | {' | '.join(figures)} | {fewest} |"


def main(folder: Path, seeds: list[str]) -> None:
    print("| Seed | Signal | Pearson r | MMRV | Mean absolute error | Verdicts right | Fewest middling |")
    print("|---|---|---|---|---|---|---|")
    for seed in seeds:
        root, start = folder / f"seed{seed}", time.monotonic()
        worldeval("demo", "--workdir", root, "--seed", seed)
        print(f"The demo took {time.monotonic() - start:.0f} s.", file=sys.stderr)
        control = yaml.safe_load((root / "worldeval.yaml").read_text()) | {"signal": "none", "train": {"signals": []}}
        (root / "control.yaml").write_text(yaml.safe_dump(control))
        worldeval("run", root / "control.yaml")
        for signal in ("action", "policy2vec", "none"):
            print(row(seed, max(root.glob(f"results/*-replay-{signal}-*"))), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
