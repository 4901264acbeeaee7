"""A judge that is good whatever the project's own labels: the classifier of the project that `judge.model` names."""

from collections.abc import Callable
from pathlib import Path

from worldeval.config import Config, JudgeConfig, load
from worldeval.judges import Brief, Judge
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import Run
from worldeval.tasks.verify import choose_judge


def borrow(config: JudgeConfig, briefing: Callable[[], Brief]) -> Judge:
    run = Run(load(Path(config.model), Config))
    return choose_judge(run, ingest(run))
