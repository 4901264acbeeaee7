"""What the judges that ask a language model share: the question, the answer's form, voting and concurrency."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from worldeval.config import JudgeConfig
from worldeval.judges import Question
from worldeval.records import Verdict

PROMPT = (
    "This footage shows a robot attempting the `instruction` in the JSON that follows. In `reason`, say in a sentence "
    "or two what happens. In `steps`, say for each step of the `rubric`, in order, whether it was done. In `success`, "
    "answer the `question` if there is one, or else say whether the instruction is complete by the last frame. "
    "A near miss is not a success. Answer in JSON."
)


class Answer(BaseModel, strict=True):
    reason: str
    steps: list[bool] = []
    success: bool


SCHEMA: dict[str, Any] = Answer.model_json_schema() | {
    "required": list(Answer.model_fields),
    "additionalProperties": False,
}
del SCHEMA["properties"]["steps"]["default"]


class UnansweredError(Exception):
    """A request came to nothing, and another might not."""


class Asking(ABC):
    def __init__(self, config: JudgeConfig, model: str) -> None:
        self.config, self.model = config, model
        self.identity = [model, config.base_url, config.votes, config.frames, PROMPT, SCHEMA]

    @abstractmethod
    def request(self, footage: Path, texts: list[str], tokens: Counter[str]) -> tuple[str, str]:
        """The reply, and the model that gave it, since a retired name may be answered by another. Adds to `tokens`."""

    def __call__(self, questions: list[Question]) -> Iterator[Verdict]:
        with ThreadPoolExecutor(self.config.concurrency) as pool:
            yield from pool.map(self._verdict, questions)

    def _verdict(self, question: Question) -> Verdict:
        verdict = self._majority(question, tokens := Counter[str]())
        return replace(verdict, tokens=dict(tokens))

    def _majority(self, question: Question, tokens: Counter[str]) -> Verdict:
        """Of all the votes, so a lost one counts for neither side. Asking stops once more could change nothing."""
        votes: list[Verdict] = []
        for _ in range(self.config.votes):
            votes.append(last := self._vote(question, tokens))
            agreeing = [vote for vote in votes if vote.outcome == last.outcome]
            if len(agreeing) > self.config.votes / 2:
                credits = [vote.credit for vote in agreeing if vote.credit is not None]
                return Verdict(last.outcome, last.reason, last.judge, fmean(credits) if credits else None)
        return Verdict("unscored", f"No majority: {dict(Counter(vote.outcome for vote in votes))}", last.judge)

    def _vote(self, question: Question, tokens: Counter[str]) -> Verdict:
        rubric = question.criteria.rubric
        task = {"instruction": question.instruction, **question.criteria.model_dump(exclude_defaults=True)}
        try:
            reply, model = self.request(question.video, [PROMPT, json.dumps(task, ensure_ascii=False)], tokens)
            answer = Answer.model_validate_json(reply)
        except UnansweredError as error:
            return Verdict("unscored", str(error), self.model)
        except ValidationError:
            return Verdict("unscored", f"The reply is not an answer: {reply[:500]!r}", model)
        if rubric and len(answer.steps) != len(rubric):
            return Verdict("unscored", f"The reply grades {len(answer.steps)} of the {len(rubric)} steps.", model)
        outcome: Literal["success", "failure"] = "success" if answer.success else "failure"
        return Verdict(outcome, answer.reason, model, fmean(answer.steps) if rubric else None)
