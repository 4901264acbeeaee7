"""Wan's text and image encoders. Their outputs are stored, so training never loads them."""

from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from diffusers.pipelines.wan.pipeline_wan_i2v import prompt_clean
from transformers import AutoTokenizer, CLIPImageProcessor, CLIPVisionModel, PreTrainedModel, UMT5EncoderModel
from transformers.utils import logging

from worldeval.models import wan
from worldeval.models.autoencoder import encode_starts
from worldeval.models.sketch import thumbnails

logging.disable_progress_bar()


def load(kind: type[PreTrainedModel], folder: Path, precision: str) -> PreTrainedModel:
    """Left to itself, transformers may download kernels from the Hub and run them."""
    return kind.from_pretrained(folder, dtype=wan.dtype(precision), use_kernels=False).to(wan.device())


class TextEncoder:
    def __init__(self, folder: Path, precision: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(folder / "tokenizer")
        self._model = load(UMT5EncoderModel, folder / "text_encoder", precision)
        # With an image branch, the transformer takes exactly the last 512 tokens of its context for the text.
        self._length = 512 if wan.has_image_branch(folder) else min(512, self._tokenizer.model_max_length)

    @torch.no_grad()
    def __call__(self, text: str) -> torch.Tensor:
        """(tokens, width), zero after the text's end."""
        tokens = self._tokenizer(prompt_clean(text), max_length=self._length, truncation=True, return_tensors="pt")
        states = self._model(tokens.input_ids.to(wan.device())).last_hidden_state[0]
        return torch.nn.functional.pad(states, (0, 0, 0, self._length - len(states)))


class ImageEncoder:
    def __init__(self, folder: Path) -> None:
        self._processor = CLIPImageProcessor.from_pretrained(folder / "image_processor")
        self._model = load(CLIPVisionModel, folder / "image_encoder", "fp32")

    @torch.no_grad()
    def __call__(self, images: np.ndarray) -> torch.Tensor:
        """(B, H, W, 3) uint8 to (B, tokens, width)."""
        pixels = self._processor(images=list(images), return_tensors="pt").to(wan.device())
        return self._model(**pixels, output_hidden_states=True).hidden_states[-2]


class StartEncoder:
    """All that a clip is given of its first frame. The image encoder loads when it is first needed."""

    def __init__(self, folder: Path, precision: str, vae: AutoencoderKLWan) -> None:
        self._folder, self._precision, self._vae = folder, precision, vae

    @cached_property
    def _encode_images(self) -> ImageEncoder | None:
        return ImageEncoder(self._folder) if wan.has_image_branch(self._folder) else None

    def __call__(self, images: np.ndarray, frames: int) -> dict[str, torch.Tensor]:
        """From (B, H, W, 3) uint8, for clips of that many frames."""
        scene = {"start": encode_starts(self._vae, images, frames), "frame": thumbnails(images).to(wan.device())}
        if self._encode_images:
            scene["image"] = self._encode_images(images).to(wan.dtype(self._precision))
        return scene
