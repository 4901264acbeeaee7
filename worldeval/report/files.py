"""rollouts.csv and checks.csv, and the videos that they name."""

import csv
import shutil
from collections.abc import Iterable
from pathlib import Path

from worldeval.stats.checks import Probe
from worldeval.stats.evaluation import Trial


def video_path(video: Path) -> str:
    """From the folder of the results."""
    return f"videos/{video.name}"


def _text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _share(video: Path, copy: Path) -> None:
    """Every night lists the same videos again, so they take up room once wherever the disk allows it."""
    if not copy.exists():
        try:
            copy.hardlink_to(video)
        except OSError:
            shutil.copyfile(video, copy)


def _write(path: Path, header: str, rows: Iterable[list[object]]) -> None:
    """A cell that is a path is a video, which is put beside the table."""
    (path.parent / "videos").mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(header.split())
        for row in rows:
            video = next(cell for cell in row if isinstance(cell, Path))
            _share(video, path.parent / video_path(video))
            table.writerow(video_path(video) if cell is video else _text(cell) for cell in row)


def write_rollouts(folder: Path, trials: list[Trial]) -> None:
    rows: list[list[object]] = []
    for trial in trials:
        rollout, verdict = trial.rollout, trial.verdict
        rows.append([rollout.checkpoint.policy, rollout.checkpoint.name, rollout.scene.task, rollout.scene.name])
        rows[-1] += [verdict.outcome, rollout.video, trial.real_success, verdict.credit, verdict.reason, verdict.judge]
    _write(folder / "rollouts.csv", "policy checkpoint task scene verdict video real_success credit reason judge", rows)


def write_checks(folder: Path, probes: list[Probe]) -> None:
    rows: list[list[object]] = []
    for each in probes:
        rows.append([each.control, each.projection, each.scene.task, each.scene.name])
        rows[-1] += [
            "success" if each.should_succeed else "failure",
            each.verdict.outcome,
            each.video,
            each.verdict.reason,
        ]
    _write(folder / "checks.csv", "check signal task scene expected verdict video reason", rows)
