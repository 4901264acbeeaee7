"""rollouts.csv, and the videos that it names."""

import csv
import shutil
from pathlib import Path

from worldeval.stats.evaluation import Trial


def video_path(trial: Trial) -> str:
    """From the folder of the results."""
    return f"videos/{trial.rollout.video.name}"


def _text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_rollouts(folder: Path, trials: list[Trial]) -> None:
    (folder / "videos").mkdir(parents=True)
    with (folder / "rollouts.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(
            ["policy", "checkpoint", "task", "scene", "verdict", "video", "real_success", "credit", "reason", "judge"]
        )
        for trial in trials:
            checkpoint, scene, verdict = trial.rollout.checkpoint, trial.rollout.scene, trial.verdict
            shutil.copyfile(trial.rollout.video, folder / video_path(trial))
            names = map(_text, (checkpoint.policy, checkpoint.name, scene.task, scene.name))
            judged = map(_text, (verdict.reason, verdict.judge))
            table.writerow([*names, verdict.outcome, video_path(trial), trial.real_success, verdict.credit, *judged])
