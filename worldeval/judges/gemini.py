"""Gemini as the judge."""

import base64
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from google import genai
from google.genai import types
from google.genai._interactions_errors import GeminiNextGenAPIClientError

from worldeval import video
from worldeval.config import JudgeConfig
from worldeval.errors import WorldEvalError
from worldeval.judges import Brief
from worldeval.judges.asking import SCHEMA, Asking, FailedError, UnansweredError

MODEL = "gemini-3.8-flash"
FASTEST = 24  # the most frames a second that the service looks at


class Gemini(Asking):
    def __init__(self, config: JudgeConfig, brief: Callable[[], Brief]) -> None:
        if not (key := os.environ.get("GOOGLE_API_KEY") or os.environ.get("GEMINI_API_KEY")):
            raise WorldEvalError("The gemini judge needs a key. Set GEMINI_API_KEY, or choose another judge.name.")
        super().__init__(config, config.model or MODEL, key)
        retries = types.HttpRetryOptions(attempts=config.attempts, initial_delay=config.retry_seconds)
        timeout = round(config.timeout_seconds * 1000)
        options = types.HttpOptions(base_url=config.base_url, timeout=timeout, retry_options=retries)
        self._client = genai.Client(http_options=options)

    def request(self, footage: Path, texts: list[str], tokens: Counter[str]) -> tuple[str, str]:
        # By default the service looks at one frame a second, and misses the end. At the video's rate it sees all.
        content, fps = video.no_faster_than(footage, FASTEST)
        clip = {"type": "video", "mime_type": "video/mp4", "data": base64.b64encode(content).decode()}
        parts: Any = [
            clip | {"processing": {"type": "static", "fps": fps}},
            *({"type": "text", "text": each} for each in texts),
        ]
        form: Any = {"type": "text", "mime_type": "application/json", "schema": SCHEMA}
        try:
            reply: Any = self._client.interactions.create(
                model=self.model, input=parts, response_format=form, store=False
            )
        except GeminiNextGenAPIClientError as error:
            if getattr(error, "status_code", None) in (401, 403, 404) or "API key" in str(error):
                raise WorldEvalError(f"Gemini refused: {error}\nCheck GEMINI_API_KEY and judge.model.") from error
            raise FailedError(f"The request failed: {error}") from error
        if used := reply.usage:
            thought = used.total_thought_tokens or 0  # which is billed as output
            tokens.update(input=used.total_input_tokens or 0, output=(used.total_output_tokens or 0) + thought)
        if reply.status != "completed":
            raise UnansweredError(f"The reply's status is {reply.status}.")
        return reply.output_text or "", str(reply.model or self.model)
