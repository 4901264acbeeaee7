"""Timing rollouts: the stock pipeline's, and the sampler's."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import numpy as np
import torch
from diffusers import AutoencoderKLWan, FlowMatchEulerDiscreteScheduler, WanImageToVideoPipeline, WanTransformer3DModel
from PIL import Image
from transformers import CLIPImageProcessor, CLIPVisionModel

from worldeval.config import GenerateConfig
from worldeval.models import encoders, wan
from worldeval.models.adapter import AdapterSpec, WorldModel
from worldeval.models.bench.meters import fresh_memory, now, peak_gb, typical
from worldeval.models.bench.scenes import Scenes
from worldeval.models.guide import Signal
from worldeval.models.inputs import noise_like, write_tensors
from worldeval.models.sampler import Sampler, noise_levels

PAPER = GenerateConfig(steps=50, guidance=5)


@dataclass(frozen=True)
class Timing:
    seconds: float  # a rollout
    peak_gb: float | None
    videos: list[np.ndarray]  # of the first scene, from the seeds 0 and 1
    start_seconds: float = 0  # to encode a first frame, where `seconds` leaves that out


class PapersSchedule(FlowMatchEulerDiscreteScheduler):
    def set_timesteps(self, steps: int, device: torch.device) -> None:
        super().set_timesteps(sigmas=noise_levels(steps), device=device)


def _timed(
    draw: Callable[[int], np.ndarray], transformer: WanTransformer3DModel, more_steps: int, seconds: float
) -> tuple[float, list[np.ndarray]]:
    """The seconds that `draw` would take with `more_steps` guided steps besides its own, and two of its videos."""
    videos = [draw(0), draw(1)]  # which also warm up, and compile
    if not more_steps:
        return typical(lambda: draw(0), seconds), videos
    passes: list[float] = []
    with transformer.register_forward_pre_hook(lambda *_: passes.append(now())):
        taken = typical(lambda: draw(0), 0)
    return taken + more_steps * float(median(np.diff(passes[::2]))), videos


def stock(scenes: Scenes) -> Timing:
    """It takes one first frame at a time. It is given the encoded text, as the sampler is, and has no adapter."""
    shape, folder, encoder = scenes.shape, scenes.weights, {}
    if wan.has_image_branch(folder):
        encoder["image_processor"] = CLIPImageProcessor.from_pretrained(folder / "image_processor")
        encoder["image_encoder"] = encoders.load(CLIPVisionModel, folder / "image_encoder", "fp32")
    vae, transformer = AutoencoderKLWan.from_pretrained(folder / "vae"), wan.load_transformer(folder, shape.precision)
    pipeline = WanImageToVideoPipeline(
        None, None, vae, PapersSchedule(shift=PAPER.shift), transformer=transformer, **encoder
    ).to(wan.device())
    pipeline.set_progress_bar_config(disable=True)

    def draw(seed: int) -> np.ndarray:
        video = pipeline(
            Image.fromarray(scenes.images[0]),
            prompt_embeds=scenes.text,
            negative_prompt_embeds=scenes.negative,
            height=shape.side,
            width=shape.side,
            num_frames=shape.frames,
            num_inference_steps=shape.timed_steps,
            guidance_scale=PAPER.guidance,
            latents=noise_like(torch.empty(1, *scenes.latents), [seed]),
        ).frames[0]
        return (255 * video).round()

    fresh_memory()
    seconds, videos = _timed(draw, transformer, PAPER.steps - shape.timed_steps, shape.seconds)
    return Timing(seconds, peak_gb(), videos)


def _sampler(scenes: Scenes, wiring: str, settings: GenerateConfig) -> Sampler:
    """With an untrained adapter, which costs what a trained one does."""
    folder, precision = scenes.scratch / wiring, scenes.shape.precision
    spec = AdapterSpec(wiring=wiring, rank=scenes.train.rank, lora_alpha=scenes.train.lora_alpha)
    WorldModel(wan.load_transformer(scenes.weights, precision), spec, scenes.guide(wiring)).save(folder)
    write_tensors(folder / "negative", {"text": scenes.negative[0]})
    fresh_memory()
    return Sampler(scenes.weights, precision, folder, settings, folder / "negative")


def ours(scenes: Scenes, wiring: str, settings: GenerateConfig, more_steps: int = 0) -> Timing:
    shape, size = scenes.shape, scenes.shape.batch_size
    sample, images = _sampler(scenes, wiring, settings), scenes.images[:size]
    scene = sample.start_from(images, shape.frames) | {"text": scenes.text.expand(size, -1, -1)}
    # A row with no signal goes through the same arithmetic. It lets the first video be compared with stock's.
    signals: list[Signal] = [("action", each) for each in scenes.actions[:size]]
    if wiring == "text":
        signals[0] = None
    seconds, videos = _timed(
        lambda seed: sample(scene, signals, [seed] * size)[0], sample.model.transformer, more_steps, shape.seconds
    )
    start = typical(lambda: sample.start_from(images, shape.frames), shape.seconds / 4)
    return Timing(seconds / size, peak_gb(), videos, start / size)
