"""The `worldeval` command. Each command imports what it needs late, so that the light ones start at once."""

import atexit
import json
import os
import re
import sys
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from worldeval import quick
from worldeval.choices import Mode, Signal, Stage
from worldeval.errors import WorldEvalError
from worldeval.orphans import Reaper
from worldeval.progress import say
from worldeval.report import terminal, words

if TYPE_CHECKING:
    from worldeval.config import Config

app = typer.Typer(
    help="Rank robot policy checkpoints with a world model.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # which would take a third of the time of --help
)
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")]
GATE = {"unsafe": 5, "promote": 0, "inconclusive": 4, "hold": 3}  # of several checkpoints, the first that applies


@app.callback()
def _before_any_command() -> None:
    atexit.register(Reaper().close)  # first, so that it outlasts the temporary Prefect server


def _load(path: Path, **overrides: Any) -> Config:
    """Before anything slow starts, so that a fault in the config shows at once."""
    from worldeval.config import Config, load

    return load(path, Config, **overrides)


def _flow(name: str) -> AbstractContextManager[Any]:
    say("Starting Prefect")
    # Its log still goes to the Prefect UI. Here it would bury our one message under a traceback for each task and flow.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
    from worldeval.flows.terminal import ready

    return ready(name)


@app.command()
def demo(
    workdir: Annotated[Path | None, typer.Option(help="The project's folder: demo, or demo-closed-loop.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Draws new scenes and trains new policies.")] = 0,
    closed_loop: Annotated[
        bool, typer.Option("--closed-loop", help="A long task, and policies that use feedback.")
    ] = False,
) -> None:
    """Build the simulated testbed as a project, and evaluate it."""
    workdir = workdir or Path("demo-closed-loop" if closed_loop else "demo")
    with _flow("demo") as demo:
        for results in filter(None, demo(workdir, seed, closed_loop)):
            terminal.show_results(results)


@app.command()
def init(
    folder: Path,
    data: Annotated[list[Path], typer.Option(help="A dataset. Repeat it for several.")],
    checkpoints: Annotated[list[Path], typer.Option(help="A training run's checkpoints. Repeat it for several.")],
    python: Annotated[Path | None, typer.Option(help="The interpreter that has the policy's packages.")] = None,
) -> None:
    """Write a working config for your own data and checkpoints."""
    from worldeval.lab.init import init

    config = init(folder, data, checkpoints, python)
    print(f"Wrote {config}. Look at the preview beside it, then run `worldeval doctor {config}`.")


@app.command()
def doctor(config: Path, as_json: Json = False) -> None:
    """Check the data, policies, weights, GPU memory, disk and judge."""
    settings = _load(config)
    from worldeval.lab.doctor import Doctor

    findings = []
    for each in Doctor(settings).findings():
        findings.append(each)
        print(
            f"{'ok    ' if each.sound else 'FAILED'} {each.check}: {each.detail}", file=sys.stderr if as_json else None
        )
    if as_json:
        print(json.dumps(list(map(asdict, findings)), indent=1))
    if failed := [each.check for each in findings if not each.sound]:
        raise WorldEvalError(f"Fix these first: {', '.join(failed)}.")


@app.command()
def judge(
    config: Path,
    videos: Annotated[list[Path] | None, typer.Argument(help="The default is every clip in --labels.")] = None,
    labels: Annotated[Path | None, typer.Option(help="A table of path, success, task and instruction.")] = None,
    task: Annotated[str, typer.Option(help="Of the clips that --labels gives none.")] = "",
    instruction: Annotated[str, typer.Option(help="Of the clips that --labels gives none.")] = "",
    as_json: Json = False,
) -> None:
    """Give the project's judge any clips. With labels, measure its accuracy."""
    from worldeval.lab.judge import judge

    judged = judge(config, videos or [], labels, task, instruction)
    if as_json:
        print(json.dumps(judged, indent=1))
    else:
        terminal.show_verdicts(judged)


@app.command()
def run(
    config: Path,
    until: Annotated[Stage, typer.Option(help="The last stage to run.")] = "publish",
    signal: Annotated[Signal | None, typer.Option(help="Rank by this signal, not the config's.")] = None,
    mode: Annotated[Mode | None, typer.Option(help="Evaluate in this mode, not the config's.")] = None,
    checkpoint: Annotated[list[str] | None, typer.Option(help="Rank only this name or pattern. Repeatable.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="Rank only on this task. Repeatable.")] = None,
    rollouts: Annotated[int | None, typer.Option(min=1, help="The most rollouts of each task.")] = None,
    adapter: Annotated[str | None, typer.Option(help="An alias or a version in the registry; no fine-tune.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Have nights use this run's adapter.")] = False,
) -> None:
    """Run the whole pipeline. Finished work is skipped."""
    _load(config, signal=signal, mode=mode, adapter=adapter)
    with _flow("evaluate") as evaluate:
        results = evaluate(
            config,
            checkpoints=checkpoint or (),
            tasks=task or (),
            rollouts=rollouts or 0,
            adapter=adapter or "",
            signal=signal,
            mode=mode,
            until=until,
            pin=pin,
        )
        if results:
            terminal.show_results(results)


@app.command()
def nightly(config: Path) -> None:
    """Evaluate new checkpoints, and promote one that is better."""
    with _flow("nightly") as nightly:
        if results := nightly(config):
            terminal.show_results(results)
        else:
            print("Nothing is new.")


@app.command()
def gate(
    config: Path,
    checkpoints: Annotated[list[str] | None, typer.Argument(help="The default is each policy's newest.")] = None,
    as_json: Json = False,
) -> None:
    """Compare checkpoints with the champion. Exits with 0 for promote, 3 hold, 4 inconclusive and 5 unsafe."""
    _load(config)
    with _flow("gate") as gate:
        results = gate(config, checkpoints or ())
    promotion = json.loads((results / "summary.json").read_bytes())["promotion"]
    if as_json:
        print(json.dumps(promotion | {"results": str(results)}, indent=1))
    else:
        terminal.show_results(results)
    made = {each["decision"] for each in promotion["decisions"]}
    raise typer.Exit(next(status for name, status in GATE.items() if name in made))


@app.command()
def serve(
    config: Path,
    prefect_port: Port = 4200,
    mlflow_port: Port = 5000,
    reports_port: Port = 4300,
) -> None:
    """Run Prefect, a worker, MLflow and the reports, on loopback."""
    from worldeval.lab.serve import serve

    serve(config, prefect_port, mlflow_port, reports_port)


@app.command()
def store(
    config: Path,
    prune: Annotated[bool, typer.Option("--prune", help="Delete what no kept result needs.")] = False,
    keep: Annotated[int | None, typer.Option(min=1, help="Keep only this many of the newest results.")] = None,
    as_json: Json = False,
) -> None:
    """Show the size of the store, and what pruning would free."""
    from worldeval.lab.prune import survey, table

    found = survey(config, prune, keep)
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        terminal.show(table(found))
        print(f"{'Deleted' if prune else '--prune would delete'} those, and {len(found['unneeded_results'])} results.")


@app.command()
def inspect(
    path: Path,
    as_json: Json = False,
    frame: Annotated[
        str | None, typer.Option(metavar="EPISODE:INDEX", help="Save this frame; both count from 0.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Where the frame goes.")] = Path("frame.png"),
    camera: Annotated[str | None, typer.Option(help="The frame's camera. The default is the first.")] = None,
) -> None:
    """Show what a dataset holds, or save one of its frames."""
    from PIL import Image

    from worldeval import datasets
    from worldeval.config import DataConfig

    dataset = datasets.read(DataConfig(path=path.absolute()))
    if frame is not None:
        if not (parts := re.fullmatch(r"(\d+):(\d+)", frame)):
            raise WorldEvalError(f"--frame is {frame}. Give EPISODE:INDEX, such as 0:12.")
        Image.fromarray(dataset.frame(int(parts[1]), int(parts[2]), camera)).save(out, "png")
    if as_json:
        print(json.dumps(dataset.describe(), indent=1))
    else:
        print(*(f"{name}: {value}" for name, value in dataset.describe().items()), sep="\n")


@app.command()
def correlate(real: Path, proxy: Path, as_json: Json = False) -> None:
    """Measure how well two result tables agree."""
    from worldeval.stats.tables import correlate

    comparison, unmatched = correlate(real, proxy)
    for entry in unmatched:
        say(f"Only one table has {entry}.")
    figures = asdict(comparison)
    if as_json:
        print(json.dumps(figures | {"unmatched": list(map(str, unmatched))}, indent=1))
    else:
        totals = ("Mean over tasks", figures["mean"]), ("Pooled", figures["pooled"])
        terminal.show(words.agreement([*figures["tasks"].items(), *totals]))


@app.command()
def bench(
    model: Annotated[str, typer.Option(help="wan-mini, wan-14b, or wan-tiny to rehearse the 14B.")] = "wan-mini",
    steps: Annotated[int | None, typer.Option(help="The default's steps, which calibration would choose.")] = None,
    as_json: Json = False,
) -> None:
    """Time rollouts beside stock diffusers, and training beside PEFT."""
    from worldeval.models.bench.figures import measure
    from worldeval.models.bench.text import render

    print(render(measure(model, steps), as_json))


@app.command()
def pretrain(config: Path) -> None:
    """Train a small Wan pipeline from scratch."""
    from worldeval.config import PretrainConfig, load

    load(config, PretrainConfig)
    with _flow("pretrain") as pretrain:
        print(pretrain(config))


def main() -> None:
    quick.begin()
    try:
        app()
    except (WorldEvalError, OSError) as error:
        sys.exit(f"Error: {error}")
