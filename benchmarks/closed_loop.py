"""Closed loop on the testbed's long task. Each command prints Markdown tables.

`agreement FOLDER SEED...` runs the demo for each seed. `modes DEMO` and `horizons DEMO` take a finished demo's folder.
"""

import sys
import time
from pathlib import Path
from statistics import fmean

import typer
from common import AGREEMENT, CHECKS, checks, medians, rows, run, show, verdicts_right, worldeval

from worldeval.report import figure
from worldeval.store import key, read_json
from worldeval.testbed.bussing import project, record, table
from worldeval.testbed.simulator import FPS

COLUMNS = AGREEMENT | {"Error of credit": max, "Decayed": max}
app = typer.Typer()


def figures(results: Path, truth: Path) -> list[object]:
    summary, ours, real = read_json(results / "summary.json"), rows(results / "rollouts.csv"), rows(truth)
    credit = fmean(
        abs(each["credit"] - fmean(float(real[name]["credit"]) for name in ours if name[:2] == checkpoint))
        for each in summary["scores"]
        for checkpoint in [(each["policy"], each["checkpoint"])]
    )
    decayed = sum(each["decayed"] for each in summary["scores"])
    return [*summary["agreement"].values(), verdicts_right(results), credit, decayed]


@app.command()
def agreement(folder: Path, seeds: list[int]) -> None:
    found = []
    for seed in seeds:
        demo, start = folder / f"closed{seed}", time.monotonic()
        worldeval("demo", "--closed-loop", "--workdir", demo, "--seed", seed)
        print(f"The demo took {time.monotonic() - start:.0f} s.", file=sys.stderr)
        summary = read_json(demo / "results/latest/summary.json")
        found.append([*figures(demo / "results/latest", demo / "real.csv"), *checks(summary)])
    medians("Signal", COLUMNS | CHECKS, {"action": found})


@app.command()
def modes(demo: Path) -> None:
    """Replay gets the same clips, and so the same adapter: only what the policy is shown differs."""
    clip = {"cameras": table.CAMERAS, "frames": table.CHUNK + 1, "seconds_per_frame": 1 / FPS}
    results = {"Closed loop": run(demo)}
    results["Replay"] = run(demo, mode="replay", clip=clip, score={"features": None, "real_results": "real.csv"})
    show("Mode", *COLUMNS, header=True)
    for mode, folder in results.items():
        show(mode, *figures(folder, demo / "real.csv"))
    print()
    show("Checkpoint", "Simulator", *results, header=True)
    for closed, replayed in zip(
        *(read_json(each / "summary.json")["scores"] for each in results.values()), strict=True
    ):
        rates = closed["real_success_rate"], closed["success_rate"], replayed["success_rate"]
        show(f"{closed['policy']}/{closed['checkpoint']}", *map(figure, rates))


@app.command()
def horizons(demo: Path, chunks: list[int], scenes: int = 40) -> None:
    """The simulator runs each checkpoint for as long, to give the truth."""
    used = sorted({name[2] for name in rows(demo / "real.csv")}, key=key)[:scenes]  # as a run chooses them
    show("Chunks", *COLUMNS, header=True)
    for count in chunks:
        truth, seed = demo / f"real-{count}.csv", read_json(demo / "testbed.json")["seed"]
        project.write_truth(demo / "checkpoints", truth, record.EPISODES["scenes"], seed, count)
        header, *lines = truth.read_text().splitlines()
        truth.write_text("\n".join([header, *(line for line in lines if line.split(",")[3] in used)]))
        horizon, score = {table.TASK: count * table.CHUNK / FPS}, {"features": None, "real_results": truth.name}
        show(count, *figures(run(demo, horizon_seconds=horizon, scenes_per_task=scenes, score=score), truth))


if __name__ == "__main__":
    app()
