"""What the judges that ask a language model share: the question, the answer's form, voting and concurrency."""

import json
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from worldeval import lineage
from worldeval.config import HIDDEN, JudgeConfig
from worldeval.errors import WorldEvalError
from worldeval.judges import Question
from worldeval.records import Verdict

PROMPT = (
    "This footage shows a robot attempting the `instruction` in the JSON that follows. In `reason`, say in a sentence "
    "or two what happens. In `steps`, say for each step of the `rubric`, in order, whether it was done. In `success`, "
    "answer the `question` if there is one, or else say whether the instruction is complete by the last frame. "
    "A near miss is not a success. Answer in JSON."
)
# So that a service that is down costs minutes, and not every video's retries.
MOST_FAILED, REST_SECONDS = 20, 60  # requests in a row, and how long none is then sent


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


class FailedError(UnansweredError):
    """The service gave no reply, after every retry."""


class Asking(ABC):
    def __init__(self, config: JudgeConfig, model: str, key: str | None) -> None:
        self.config, self.model, self._key = config, model, key
        self._failed, self._last_failure = 0, (0.0, "")
        self.identity = [model, config.base_url, config.votes, config.frames, PROMPT, SCHEMA]

    @abstractmethod
    def request(self, footage: Path, texts: list[str], tokens: Counter[str]) -> tuple[str, str]:
        """The reply, and the model that gave it, since a retired name may be answered by another. Adds to `tokens`."""

    def __call__(
        self, questions: list[Question], keep: Callable[[Question, Verdict], Verdict] = lambda _, verdict: verdict
    ) -> Iterator[Verdict]:
        """`keep` is given each verdict as it arrives, since it is paid for even if an earlier one never comes."""
        with ThreadPoolExecutor(self.config.concurrency) as pool:
            yield from pool.map(lambda each: keep(each, self._verdict(each)), questions)

    def _public(self, text: str) -> str:
        """A service may repeat the key in what it says."""
        return lineage.public(text.replace(self._key, HIDDEN) if self._key else text)

    def _verdict(self, question: Question) -> Verdict:
        try:
            verdict = self._majority(question, tokens := Counter[str]())
        except WorldEvalError as error:
            raise WorldEvalError(self._public(str(error))) from None
        return replace(verdict, reason=self._public(verdict.reason), tokens=dict(tokens))

    def _reply(self, footage: Path, texts: list[str], tokens: Counter[str]) -> tuple[str, str]:
        when, cause = self._last_failure
        if self._failed >= MOST_FAILED and time.monotonic() - when < REST_SECONDS:
            raise UnansweredError(f"The judge was not asked, after {self._failed} failures in a row. The last: {cause}")
        try:
            reply = self.request(footage, texts, tokens)
        except FailedError as error:
            self._failed, self._last_failure = self._failed + 1, (time.monotonic(), str(error))
            raise
        self._failed = 0
        return reply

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
            reply, model = self._reply(question.video, [PROMPT, json.dumps(task, ensure_ascii=False)], tokens)
            answer = Answer.model_validate_json(reply)
        except UnansweredError as error:
            return Verdict("unscored", str(error), self.model)
        except ValidationError:
            return Verdict("unscored", f"The reply is not an answer: {reply[:500]!r}", model)
        if rubric and len(answer.steps) != len(rubric):
            return Verdict("unscored", f"The reply grades {len(answer.steps)} of the {len(rubric)} steps.", model)
        outcome: Literal["success", "failure"] = "success" if answer.success else "failure"
        return Verdict(outcome, answer.reason, model, fmean(answer.steps) if rubric else None)
