"""Gemini as the judge."""

import base64
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from google import genai
from google.genai import types
from google.genai._interactions_errors import GeminiNextGenAPIClientError
from pydantic import BaseModel, ValidationError

from worldeval import video
from worldeval.config import JudgeConfig
from worldeval.errors import WorldEvalError
from worldeval.judges import Brief, Question
from worldeval.records import Verdict

PROMPT = (
    "The video shows a robot attempting the task that is quoted in the next part. Say in a sentence or two what "
    "happens, and then whether the task is complete by the last frame. A near miss is not a success."
)
FASTEST = 24  # the most frames a second that the service looks at


class Answer(BaseModel, strict=True):
    reason: str
    success: bool


class Gemini:
    def __init__(self, config: JudgeConfig, brief: Brief) -> None:
        if not (os.environ.get("GEMINI_API_KEY") or os.environ.get("GOOGLE_API_KEY")):
            raise WorldEvalError(
                "The gemini judge needs a key. Set GEMINI_API_KEY, or use `judge: {name: classifier}`."
            )
        retries = types.HttpRetryOptions(attempts=config.attempts, initial_delay=config.retry_seconds)
        timeout = round(config.timeout_seconds * 1000)
        options = types.HttpOptions(base_url=config.base_url, timeout=timeout, retry_options=retries)
        self._client, self._config = genai.Client(http_options=options), config
        self.identity = [config.model, config.base_url, PROMPT, Answer.model_json_schema()]

    def accuracy(self) -> None:
        return None

    def __call__(self, questions: list[Question]) -> Iterator[Verdict]:
        with ThreadPoolExecutor(self._config.concurrency) as pool:
            yield from pool.map(self._ask, questions)

    def _ask(self, question: Question) -> Verdict:
        model = self._config.model
        # By default the service looks at one frame a second, and misses the end. At the video's rate it sees all.
        footage, fps = video.no_faster_than(question.video, FASTEST)
        clip = {"type": "video", "mime_type": "video/mp4", "data": base64.b64encode(footage).decode()}
        texts = [{"type": "text", "text": text} for text in (PROMPT, question.instruction)]
        try:
            reply: Any = self._client.interactions.create(
                model=model,
                input=[clip | {"processing": {"type": "static", "fps": fps}}, *texts],  # type: ignore
                response_format={"type": "text", "mime_type": "application/json", "schema": Answer.model_json_schema()},
                store=False,
            )
        except GeminiNextGenAPIClientError as error:
            if getattr(error, "status_code", None) in (401, 403, 404) or "API key" in str(error):
                raise WorldEvalError(f"Gemini refused: {error}\nCheck GEMINI_API_KEY and judge.model.") from error
            return Verdict("unscored", f"The request failed: {error}", model)
        model = str(reply.model or model)  # a retired name may be answered by another model
        if reply.status != "completed":
            return Verdict("unscored", f"The reply's status is {reply.status}.", model)
        try:
            answer = Answer.model_validate_json(reply.output_text or "")
        except ValidationError:
            return Verdict("unscored", f"The reply is not an answer: {reply.output_text!r}", model)
        return Verdict("success" if answer.success else "failure", answer.reason, model)
