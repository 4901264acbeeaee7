"""Verify: a verdict on every video."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from worldeval import plugins, progress, video
from worldeval.config import Criteria
from worldeval.errors import WorldEvalError
from worldeval.judges import JUDGES, Brief, Judge, Question, decay
from worldeval.judges.asking import Asking
from worldeval.models.gpus import add
from worldeval.progress import counted
from worldeval.records import Episode, Rollout, Verdict
from worldeval.store import key, read_json, write_json
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage
from worldeval.tasks.studio import Studio

VERSION = 1
DECAY_SAMPLE = 100  # training episodes, which show how much a sound video changes


def build_judge(run: Run, read_data: Callable[[], Data]) -> Judge:
    """Only a judge that learns reads the data."""

    def brief() -> Brief:
        data = read_data()
        return Brief(data.tasks, data.training, data.cutter, run.store, run.config.seed)

    return plugins.resolve(run.config.judge.name, "judge.name", JUDGES)(run.config.judge, brief)


@stage
def choose_judge(run: Run, data: Data) -> Judge:
    if unknown := sorted(run.config.judge.tasks.keys() - set(data.tasks)):
        raise WorldEvalError(f"judge.tasks names '{unknown[0]}', and the scenes' tasks are {data.tasks}.")
    return build_judge(run, lambda: data)


def identity(run: Run, judge: Judge) -> str:
    name = run.config.judge.name
    return key(VERSION, name, plugins.code(name, run.config.root), judge.identity)


def verdicts_on(run: Run, judge: Judge, questions: list[Question], contents: list[str]) -> list[Verdict]:
    """`contents` identifies each video. An unscored verdict is not stored, so the next run asks again."""
    who = identity(run, judge)
    paths = {
        each: run.store.path("verdicts", key(who, content, each.task, each.instruction, each.criteria), ".json")
        for each, content in zip(questions, contents, strict=True)
    }
    verdicts = {each: Verdict(**read_json(path)) for each, path in paths.items() if not run.store.needs("verify", path)}

    def keep(question: Question, verdict: Verdict) -> Verdict:
        add(run.spent[question.video], {f"judge_{kind}_tokens": count for kind, count in verdict.tokens.items()})
        if verdict.outcome != "unscored":
            write_json(paths[question], verdict)
        return verdict

    if missing := [each for each in paths if each not in verdicts]:
        given = judge(missing, keep) if isinstance(judge, Asking) else map(keep, missing, judge(missing), strict=True)
        verdicts |= zip(missing, counted(given, len(missing), "Judging videos"), strict=True)
    return [verdicts[question] for question in questions]


def looks(run: Run, data: Data, videos: list[Path]) -> tuple[np.ndarray, list[np.ndarray]]:
    """How much recordings change, and how much each video does."""
    cutter, some = data.cutter, data.sample(DECAY_SAMPLE)
    cameras = len(cutter.cameras)
    sound = run.store.path("changes", key(VERSION, cutter, [each.digest for each in some]), ".json")
    if run.store.needs("verify", sound):
        write_json(sound, [decay.changes(cutter.glimpses(each, 16), cameras).tolist() for each in some])
    paths = {each: run.store.path("changes", key(VERSION, each.stem), ".json") for each in videos}
    missing = [each for each, path in paths.items() if run.store.needs("verify", path)]
    for each in counted(missing, len(missing), "Looking for decay"):
        write_json(paths[each], decay.changes(video.each_frame(each), cameras).tolist())
    return np.array(read_json(sound)), [np.array(read_json(paths[each])) for each in videos]


def asked(run: Run, judge: Judge, videos: list[tuple[Episode, Path]]) -> list[Verdict]:
    """Of videos in the store, each with the scene that it starts from."""
    criteria = run.config.judge.tasks
    questions = [
        Question(path, each.task, each.instruction, criteria.get(each.task, Criteria())) for each, path in videos
    ]
    return verdicts_on(run, judge, questions, [each.video.stem for each in questions])


def verdicts_of(run: Run, data: Data, judge: Judge, videos: list[tuple[Episode, Path]]) -> list[Verdict]:
    """The judge is not shown a generated video that decayed, since it would give an answer all the same."""
    recorded, changes = looks(run, data, [path for _, path in videos])
    most = decay.limits(recorded)
    signs = [decay.sign(each, most, data.cutter.cameras) for each in changes]
    judged = iter(asked(run, judge, [each for each, sign in zip(videos, signs, strict=True) if not sign]))
    return [Verdict("unscored", sign, "", decayed=True) if sign else next(judged) for sign in signs]


@contextmanager
def judging_meanwhile(run: Run, data: Data, judge: Judge | None, studio: Studio) -> Iterator[None]:
    """Have a remote judge fill the store while the studio draws. A refusal stops the drawing too."""
    if not isinstance(judge, Asking):
        yield
        return
    looks(run, data, [])  # here, since recordings are not read from several threads
    pool = ThreadPoolExecutor(run.config.judge.concurrency, initializer=progress.quiet.set, initargs=(True,))
    pending: deque[Future[list[Verdict]]] = deque()

    def ask(scene: Episode, path: Path) -> None:
        pending.append(pool.submit(verdicts_of, run, data, judge, [(scene, path)]))
        while pending and pending[0].done():
            pending.popleft().result()

    idle, studio.on_drawn = studio.on_drawn, ask
    try:
        yield
        for each in counted(pending, len(pending), "Judging videos"):
            each.result()
    finally:
        studio.on_drawn = idle
        pool.shutdown(cancel_futures=True)


@stage
def verify(run: Run, data: Data, judge: Judge, rollouts: list[Rollout]) -> list[Verdict]:
    return verdicts_of(run, data, judge, [(each.scene, each.video) for each in rollouts])
