"""`worldeval judge`: a project's judge on any clips, and its accuracy on labelled ones."""

from dataclasses import dataclass
from pathlib import Path

import av

from worldeval import sheets, video
from worldeval.config import Criteria
from worldeval.errors import WorldEvalError
from worldeval.judges import Question
from worldeval.records import Verdict
from worldeval.stats.agreement import kappa
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import open_run
from worldeval.tasks.verify import build_judge, verdicts_on


@dataclass(frozen=True)
class Clip:
    path: Path
    task: str
    instruction: str
    success: bool | None = None


def _clips(videos: list[Path], labels: Path | None, task: str, instruction: str) -> list[Clip]:
    """The videos given, or else all that the table lists. Its paths are relative to it."""
    listed: dict[Path, Clip] = {}

    def note(row: sheets.Row) -> None:
        if not (labels and (name := row.get("path") or row.get("video"))):
            raise ValueError("it needs a path in a column `path` or `video`")
        path, about = labels.parent / name, (row.get("task") or task, row.get("instruction") or instruction)
        if listed.setdefault(path.resolve(), clip := Clip(path, *about, sheets.outcome(row["success"]))) != clip:
            raise ValueError(f"{name} has different labels on an earlier line")

    if labels:
        sheets.read(labels, ("success",), note)
    clips = [listed.get(path.resolve(), Clip(path, task, instruction)) for path in videos] or list(listed.values())
    if not clips:
        raise WorldEvalError("Give some videos, or --labels with a table of them.")
    for clip in clips:
        if not (clip.task or clip.instruction):
            raise WorldEvalError(f"Nothing says what {clip.path} attempts. Give --task or --instruction, or label it.")
        try:
            video.timing(clip.path)
        except (av.FFmpegError, IndexError) as error:
            raise WorldEvalError(f"{clip.path} is not a readable video: {error}") from error
    return clips


def judge(config: Path, videos: list[Path], labels: Path | None, task: str, instruction: str) -> dict[str, object]:
    clips = _clips(videos, labels, task, instruction)
    with open_run(config) as run:
        criteria = run.config.judge.tasks
        questions = [
            Question(each.path, each.task, each.instruction or each.task, criteria.get(each.task, Criteria()))
            for each in clips
        ]
        contents = [run.store.digest(each.path) for each in clips]
        verdicts: list[Verdict] = verdicts_on(run, build_judge(run, lambda: ingest(run)), questions, contents)
    pairs = [
        (clip.success, verdict.outcome == "success")
        for clip, verdict in zip(clips, verdicts, strict=True)
        if clip.success is not None and verdict.outcome != "unscored"
    ]
    return {
        "verdicts": [
            {
                "video": str(clip.path),
                "verdict": each.outcome,
                "credit": each.credit,
                "label": clip.success,
                "reason": each.reason,
            }
            for clip, each in zip(clips, verdicts, strict=True)
        ],
        "unscored": sum(each.outcome == "unscored" for each in verdicts),
        "compared": len(pairs),
        "accuracy": sum(label == said for label, said in pairs) / len(pairs) if pairs else None,
        "kappa": kappa(pairs),
    }
