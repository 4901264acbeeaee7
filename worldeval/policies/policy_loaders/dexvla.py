"""DexVLA checkpoints with any LoRA merged, in DexVLA's own environment, with its repository on PYTHONPATH."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import policy_heads  # noqa: F401  # this and the next register their classes with transformers
import qwen2_vla.models.modeling_qwen2_vla  # noqa: F401
import torch
from PIL import Image, ImageOps
from qwen_vl_utils import fetch_image
from transformers import AutoModelForCausalLM, AutoProcessor, AutoTokenizer

from .arrays import unpickle
from .hooked import DEVICE, Hooked, Loaded, verified


class Policy(Hooked):
    def __init__(self, checkpoint: Path, sizes: dict[str, list[int]], horizon: int = 50) -> None:
        """`sizes` gives each camera's height and width, in the order of training."""
        statistics = unpickle(checkpoint.parent / "dataset_stats.pkl")
        low, high = statistics["action_min"], statistics["action_max"]
        tokenizer = AutoTokenizer.from_pretrained(checkpoint)
        processor = AutoProcessor.from_pretrained(checkpoint, use_fast=False)

        def picture(frame: np.ndarray, height: int, width: int) -> torch.Tensor:
            image = Image.fromarray(frame)
            centre = ImageOps.fit(image, image.size, bleed=0.025)
            return torch.tensor(
                np.array(fetch_image({"image": centre, "resized_height": height, "resized_width": width}))
            )

        def load() -> Loaded:
            model = AutoModelForCausalLM.from_pretrained(checkpoint, torch_dtype=torch.bfloat16).to(DEVICE)

            def predict(images: dict[str, np.ndarray], state: np.ndarray, instruction: str) -> np.ndarray:
                content = [*({"type": "image", "image": None} for _ in sizes), {"type": "text", "text": instruction}]
                chat = [{"role": "user", "content": content}]
                text = processor.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
                pictures = [picture(images[camera], *size) for camera, size in sizes.items()]
                inputs = processor(text=text, images=pictures, videos=None, padding=True, return_tensors="pt")
                states = torch.tensor((state - statistics["qpos_mean"]) / statistics["qpos_std"])[None].float()
                chunk = model.evaluate(**inputs, states=states.to(DEVICE), is_eval=True, tokenizer=tokenizer)[0]
                return (chunk.float().cpu().numpy() + 1) / 2 * (high - low) + low

            return model, predict

        super().__init__(verified(load), "policy_head.final_layer.linear", list(sizes), horizon)
