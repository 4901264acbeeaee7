"""Timing a fine-tune, and plain PEFT beside it. Run as a module, this is the fine-tune's rank."""

import sys
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
from peft import LoraConfig

from worldeval.models import wan
from worldeval.models.adapter import LORA_TARGETS
from worldeval.models.bench.meters import fresh_memory, now, peak_gb
from worldeval.models.bench.scenes import Scenes
from worldeval.models.inputs import read_batch, write_tensors
from worldeval.models.job import Job, TrainingClip
from worldeval.models.launch import launch, torchrun
from worldeval.models.objective import flow_loss
from worldeval.models.sketch import thumbnails
from worldeval.store import read_json, write_arrays, write_json

IMAGE_TOKENS = 257


def write_clips(scenes: Scenes) -> list[TrainingClip]:
    """One step's worth, so that every step after the first is one of a later epoch."""
    clips, signals = [], scenes.scratch / "signals"
    write_arrays(signals, {"action": scenes.actions})
    for row, frame in enumerate(thumbnails(scenes.images[: scenes.train.batch_size])):
        tensors = {name: torch.randn(scenes.latents) for name in ("video", "start")}
        if width := scenes.config["image_dim"]:
            tensors["image"] = torch.randn(IMAGE_TOKENS, width)
        write_tensors(path := scenes.scratch / f"clip{row}", tensors | {"frame": frame, "text": scenes.text[0]})
        clips.append(TrainingClip(encodings=[path], signals={"action": signals}, window=row))
    return clips


def _per_sample(ends: list[float], clips: list[TrainingClip]) -> float:
    """From the times at which steps ended, which leaves out the first step and its compiling."""
    return float(median(np.diff(ends))) / len(clips)


def ours(scenes: Scenes, clips: list[TrainingClip]) -> tuple[float, float | None]:
    """Seconds a sample, and peak memory."""
    scenes.guide(scenes.train.wiring).save(scenes.scratch / "guide")
    job = Job(
        weights=scenes.weights,
        precision=scenes.shape.precision,
        settings=scenes.train.model_copy(update={"launcher": (*torchrun(1), __name__), "signal_dropout": 0}),
        seed=0,
        clips=clips,
        projections=["action"],
        guide=scenes.scratch / "guide",
        resume=scenes.scratch / "resume",
        output=scenes.scratch / "adapter",
    )
    ends = [time.perf_counter() for _ in launch(job)]
    return _per_sample(ends, clips), read_json(job.output / "peak.json")


def plain_peft(scenes: Scenes, clips: list[TrainingClip]) -> tuple[float, float | None]:
    """The same LoRA, batch and checkpointing, with no signal and no DeepSpeed, on a batch that stays in memory."""
    settings, transformer = scenes.train, wan.load_transformer(scenes.weights, scenes.shape.precision)
    transformer.requires_grad_(False).train()
    transformer.add_adapter(LoraConfig(r=settings.rank, lora_alpha=settings.lora_alpha, target_modules=LORA_TARGETS))
    if settings.gradient_checkpointing:
        transformer.enable_gradient_checkpointing()
    trained = [each for each in transformer.parameters() if each.requires_grad]
    optimiser, scene = torch.optim.AdamW(trained, 1e-4, fused=True), read_batch([each.encodings for each in clips])
    clean = scene.pop("video")

    def step() -> float:
        sigma, noise = torch.rand(len(clean), device=clean.device), torch.randn_like(clean)
        flow_loss(lambda noisy: wan.velocity(transformer, noisy, sigma, scene), clean, noise, sigma).mean().backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimiser.step()
        optimiser.zero_grad()
        return now()

    fresh_memory()
    return _per_sample([step() for _ in range(scenes.shape.train["steps"])], clips), peak_gb()


if __name__ == "__main__":
    from worldeval.models.train import train

    train(given := Job.model_validate_json(Path(sys.argv[-1]).read_bytes()))
    write_json(given.output / "peak.json", peak_gb())
