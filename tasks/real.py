"""Reading the real results, and other predictions of them."""

from dataclasses import dataclass
from pathlib import Path

from worldeval.errors import WorldEvalError
from worldeval.progress import say
from worldeval.records import Checkpoint
from worldeval.stats import tables
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

Cell = tuple[Checkpoint, str]  # and a task
OURS = "world_model"  # among the proxies


@dataclass(frozen=True)
class RealResults:
    cells: dict[Cell, tables.Result]
    unmatched: list[str]
    proxies: dict[str, dict[Cell, tables.Result]]


def _read(path: Path, data: Data) -> tuple[dict[Cell, tables.Result], list[str]]:
    cells = {
        tables.Entry.of(task, each.policy, each.name): (each, task) for each in data.checkpoints for task in data.tasks
    }
    found, unmatched = tables.match(tables.read(path), list(cells), path)
    for entry in unmatched:
        say(f"{path.name} has a result for {entry}, which this run does not evaluate.")
    return {cells[entry]: result for entry, result in found.items()}, list(map(str, unmatched))


@stage
def read_real_results(run: Run, data: Data) -> RealResults:
    settings = run.config.score
    if taken := [name for name in settings.proxies if name in (OURS, "fid") or name.startswith("frechet")]:
        raise WorldEvalError(f"score.proxies cannot have the name {taken[0]}, which the results use. Choose another.")
    if not settings.real_results:
        return RealResults({}, [], {})
    proxies = {name: _read(path, data)[0] for name, path in settings.proxies.items()}
    return RealResults(*_read(settings.real_results, data), proxies)
