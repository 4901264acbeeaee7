"""Running the contenders one after another, and working out the figures."""

import operator
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from torch.utils.flop_counter import FlopCounterMode

from worldeval.config import GenerateConfig
from worldeval.errors import WorldEvalError
from worldeval.models.bench import rollouts, training
from worldeval.models.bench.meters import fresh_memory, matmul_rate
from worldeval.models.bench.rollouts import PAPER, Timing
from worldeval.models.bench.scenes import Scenes
from worldeval.models.bench.shapes import SHAPES, Shape
from worldeval.models.flops import pass_flops, token_count
from worldeval.models.vae_layers import lean
from worldeval.progress import say

ASSUMED = {"night_hours": 8, "rollouts_per_checkpoint": 200, "clips_per_closed_loop_rollout": 10}


def _alone[T](name: str, contender: Callable[..., T], *arguments: object) -> T:
    say(f"Timing {name}")
    fresh_memory()
    try:
        return contender(*arguments)
    except torch.OutOfMemoryError as error:
        raise WorldEvalError(f"The GPU's memory ran out in {name}. Free the card, or use a larger one.") from error


def _flops(scenes: Scenes, steps: int) -> dict[str, float]:
    """In each contender's rollout. Stock encodes its first frame, and the default its sketch."""
    shape = scenes.shape
    one = pass_flops(scenes.config, token_count(shape.frames, shape.side, shape.side), shape.text_tokens)
    with torch.device("meta"), torch.no_grad():
        vae = lean(AutoencoderKLWan.from_config(AutoencoderKLWan.load_config(scenes.weights / "vae")))
        with FlopCounterMode(display=False) as counter:
            vae.decode(torch.empty(1, *scenes.latents))
            decoding = counter.get_total_flops()
            vae.encode(torch.empty(1, 3, shape.frames, shape.side, shape.side))
    both, guided = counter.get_total_flops(), 2 * PAPER.steps * one
    return {"stock": guided + both, "paper": guided + decoding, "default": steps * one + both}


def _difference(ours: Timing, stock: Timing) -> dict[str, float]:
    """In levels of 255. What other noise does to stock's own video gives it a scale."""
    apart, noise = (np.abs(each - stock.videos[0]) for each in (ours.videos[0], stock.videos[1]))
    figures = {"mean": apart.mean(), "max": apart.max(), "other_noise": noise.mean()}
    return {name: float(each) for name, each in figures.items()} | {"share": float(apart.mean() / noise.mean())}


def targets(figures: dict[str, Any], shape: Shape) -> list[dict[str, Any]]:
    found = []
    for bound, limits, holds in (("at least", shape.at_least, operator.ge), ("at most", shape.at_most, operator.le)):
        for name, limit in limits.items():
            value: Any = reduce(operator.getitem, name.split("."), figures)
            applies = value is not None and (
                figures["assumed"]["default_steps"] == shape.steps or "default" not in name
            )
            met = holds(value, limit) if applies else None
            found.append({"figure": name, "bound": bound, "limit": limit, "value": value, "met": met})
    return found


def measure(model: str, steps: int | None = None) -> dict[str, Any]:
    if model not in SHAPES:
        raise WorldEvalError(f"--model is {model}. It must be one of {', '.join(SHAPES)}.")
    shape = SHAPES[model]
    if (steps := shape.steps if steps is None else steps) < 1:
        raise WorldEvalError("--steps must be at least 1.")
    with TemporaryDirectory(prefix="worldeval-bench-") as scratch, redirect_stdout(sys.stderr):  # DeepSpeed prints
        scenes, rate = Scenes(shape, Path(scratch)), matmul_rate(shape.precision)
        timed, rest = PAPER.model_copy(update={"steps": shape.timed_steps}), PAPER.steps - shape.timed_steps
        drawn = {
            "stock": _alone("stock", rollouts.stock, scenes),
            "paper": _alone("paper", rollouts.ours, scenes, "text", timed, rest),
            "default": _alone("default", rollouts.ours, scenes, "frames", GenerateConfig(steps=steps, guidance=1)),
        }
        clips, flops = training.write_clips(scenes), _flops(scenes, steps)
        trained = {
            "peft": _alone("plain PEFT", training.plain_peft, scenes, clips),
            "worldeval": _alone("training", training.ours, scenes, clips),
        }
    seconds = {name: each.seconds for name, each in drawn.items()}
    chained = {name: each.seconds + each.start_seconds for name, each in drawn.items()}
    night = 3600 * ASSUMED["night_hours"] / ASSUMED["rollouts_per_checkpoint"]
    count = ASSUMED["clips_per_closed_loop_rollout"]
    figures = {
        "model": model,
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU",
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "precision": shape.precision,
        "clip": [shape.frames, shape.side, shape.side],
        "batch_size": shape.batch_size,
        "assumed": ASSUMED | {"default_steps": steps},
        "scaled_from_steps": dict.fromkeys(("stock", "paper"), shape.timed_steps) if rest else {},
        "seconds_per_rollout": seconds,
        "rollouts_per_hour": {name: 3600 / each for name, each in seconds.items()},
        "times_stock": {name: seconds["stock"] / each for name, each in seconds.items()},
        "peak_memory_gb": {name: each.peak_gb for name, each in drawn.items()},
        "matmul_tflops": rate / 1e12,
        "share_of_flop_floor": {name: flops[name] / rate / each for name, each in seconds.items()},
        "checkpoints_per_night": {name: night / each for name, each in seconds.items()},
        "closed_loop": {
            "seconds_per_clip": chained,
            "times_stock": {name: chained["stock"] / each for name, each in chained.items()},
            "checkpoints_per_night": {name: night / (count * each) for name, each in chained.items()},
        },
        "difference": _difference(drawn["paper"], drawn["stock"]) | {"steps": shape.timed_steps},
        "training": {
            "batch_size": len(clips),
            "seconds_per_sample": {name: each[0] for name, each in trained.items()},
            "peak_memory_gb": {name: each[1] for name, each in trained.items()},
        },
    }
    return figures | {"targets": targets(figures, shape)}
