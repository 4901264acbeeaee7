"""No judge, for a project that has neither labels nor a vision model yet and wants to see the videos."""

from collections.abc import Callable, Iterator

from worldeval.config import JudgeConfig
from worldeval.judges import Brief, Question
from worldeval.records import Verdict


class Nobody:
    identity = None

    def __init__(self, config: JudgeConfig, brief: Callable[[], Brief]) -> None:
        pass

    def __call__(self, questions: list[Question]) -> Iterator[Verdict]:
        return (Verdict("unscored", "judge.name is none.", "none") for _ in questions)
