"""A vision model behind an OpenAI-compatible endpoint, such as a lab's own vLLM, as the judge."""

import base64
import io
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import openai
from PIL import Image

from worldeval import video
from worldeval.config import JudgeConfig
from worldeval.errors import WorldEvalError
from worldeval.judges import Brief
from worldeval.judges.asking import SCHEMA, Asking, FailedError, UnansweredError


def _picture(frame: np.ndarray) -> dict[str, Any]:
    Image.fromarray(frame).save(jpeg := io.BytesIO(), "jpeg", quality=92)
    return {
        "type": "image_url",
        "image_url": {"url": f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"},
    }


class Endpoint(Asking):
    def __init__(self, config: JudgeConfig, brief: Callable[[], Brief]) -> None:
        # Only the key that the config names is sent: OPENAI_API_KEY is not meant for whichever host this is.
        if not (key := os.environ.get(config.key_variable) if config.key_variable else "none"):
            raise WorldEvalError(f"The openai judge needs a key. Set {config.key_variable}, which key_variable names.")
        super().__init__(config, config.model or "", config.key_variable and key)
        retries, timeout = config.attempts - 1, config.timeout_seconds
        self._client = openai.OpenAI(api_key=key, base_url=config.base_url, max_retries=retries, timeout=timeout)

    def request(self, footage: Path, texts: list[str], tokens: Counter[str]) -> tuple[str, str]:
        frames = video.read(footage)
        count = self.config.frames or int(np.clip(len(frames) / video.timing(footage)[1], 8, 64))  # one a second
        shown = np.unique(video.evenly(len(frames), count))
        parts: Any = [*map(_picture, frames[shown]), *({"type": "text", "text": each} for each in texts)]
        try:
            reply = self._client.chat.completions.create(
                model=self.model,
                messages=[{"role": "user", "content": parts}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "schema": SCHEMA, "strict": True},
                },
                temperature=0 if self.config.votes == 1 else 1,
            )
        except (openai.AuthenticationError, openai.PermissionDeniedError, openai.NotFoundError) as error:
            raise WorldEvalError(
                f"The judge refused: {error}\nCheck judge.base_url, model and key_variable."
            ) from error
        except openai.APIError as error:
            raise FailedError(f"The request failed: {error}") from error
        if used := getattr(reply, "usage", None):
            tokens.update(input=used.prompt_tokens or 0, output=used.completion_tokens or 0)
        choice = next(iter(getattr(reply, "choices", None) or ()), None)
        if not choice or choice.finish_reason != "stop":
            raise UnansweredError(f"The reply ended with {choice and choice.finish_reason}.")
        return choice.message.content or "", reply.model
