"""OpenVLA fine-tunes, in OpenVLA's own environment."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoModelForVision2Seq, AutoProcessor

from .hooked import DEVICE, Hooked, Loaded, verified


class Policy(Hooked):
    def __init__(self, checkpoint: Path, camera: str, dataset: str | None = None, crop: float = 0.9) -> None:
        """`crop` is the share of the area that is kept: 0.9 after training with image augmentation, or else 1."""
        statistics = json.loads((checkpoint / "dataset_statistics.json").read_bytes())
        processor = AutoProcessor.from_pretrained(checkpoint, trust_remote_code=True)

        def load() -> Loaded:
            model = AutoModelForVision2Seq.from_pretrained(
                checkpoint, torch_dtype=torch.bfloat16, trust_remote_code=True
            )
            model.to(DEVICE).norm_stats = statistics

            def predict(images: dict[str, np.ndarray], state: np.ndarray, instruction: str) -> np.ndarray:
                image = Image.fromarray(images[camera]).resize((224, 224), Image.LANCZOS)  # type: ignore[attr-defined]
                image = ImageOps.fit(image, image.size, bleed=(1 - crop**0.5) / 2)
                inputs = processor(f"In: What action should the robot take to {instruction.lower()}?\nOut:", image)
                return model.predict_action(**inputs.to(DEVICE, torch.bfloat16), unnorm_key=dataset, do_sample=False)

            return model, predict

        super().__init__(verified(load), "language_model.lm_head", [camera], 1)
