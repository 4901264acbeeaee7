"""Judges, which say from a video alone whether its task was done."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from worldeval.config import Criteria, JudgeConfig
from worldeval.datasets.clips import Cutter
from worldeval.records import Episode, Verdict
from worldeval.store import Store

JUDGES = {
    "classifier": "worldeval.judges.classifier:Classifier",
    "gemini": "worldeval.judges.gemini:Gemini",
    "openai": "worldeval.judges.endpoint:Endpoint",
    "none": "worldeval.judges.nobody:Nobody",
}


@dataclass(frozen=True)
class Question:
    video: Path
    task: str
    instruction: str
    criteria: Criteria = field(default_factory=Criteria)


@dataclass(frozen=True)
class Brief:
    """What a judge may learn from. It holds no scene, and no episode that the self-checks use."""

    tasks: list[str]
    episodes: list[Episode]
    cutter: Cutter
    store: Store
    seed: int


class Judge(Protocol):
    def __init__(self, config: JudgeConfig, brief: Callable[[], Brief]) -> None:
        """Runs before any training, so it should be quick, and raise WorldEvalError if judging would fail."""

    @property
    def identity(self) -> object:
        """Whatever determines its verdicts, as JSON values. Stored verdicts are used until this changes."""

    def __call__(self, questions: list[Question]) -> Iterator[Verdict]:
        """A verdict for each, in order."""
