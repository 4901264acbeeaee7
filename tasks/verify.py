"""Verify: a verdict on every video."""

from worldeval import plugins
from worldeval.judges import JUDGES, Brief, Judge, Question
from worldeval.progress import counted
from worldeval.records import Rollout, Verdict
from worldeval.store import key, read_json, write_json
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

VERSION = 1


@stage
def choose_judge(run: Run, data: Data) -> Judge:
    brief = Brief(data.tasks, data.training, data.cutter, run.store, run.config.seed)
    return plugins.resolve(run.config.judge.name, "judge.name", JUDGES)(run.config.judge, brief)


@stage
def verify(run: Run, judge: Judge, rollouts: list[Rollout]) -> list[Verdict]:
    """An unscored verdict is not stored, so the next run asks again."""
    identity = key(VERSION, run.config.judge.name, judge.identity)
    questions = [Question(each.video, each.scene.task, each.scene.instruction) for each in rollouts]
    paths = {
        each: run.store.path("verdicts", key(identity, each.video.stem, each.task, each.instruction), ".json")
        for each in questions
    }
    verdicts = {each: Verdict(**read_json(path)) for each, path in paths.items() if not run.store.needs("verify", path)}
    if missing := [each for each in paths if each not in verdicts]:
        for question, verdict in zip(missing, counted(judge(missing), len(missing), "Judging videos"), strict=True):
            verdicts[question] = verdict
            if verdict.outcome != "unscored":
                write_json(paths[question], verdict)
    return [verdicts[question] for question in questions]
