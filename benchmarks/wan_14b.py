"""Time and GPU memory at the shape of Wan 2.1 I2V 14B: `python benchmarks/wan_14b.py PART` prints a Markdown table.

The weights are random and are built on the card, since speed does not depend on their values. The text encoder is left
out: it runs once for an instruction. `--small` is a shape that a CPU runs in seconds.
"""

import argparse
import gc
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from diffusers import AutoencoderKLWan, FlowMatchEulerDiscreteScheduler, WanImageToVideoPipeline, WanTransformer3DModel
from PIL import Image
from transformers import CLIPImageProcessor, CLIPVisionConfig, CLIPVisionModel

from worldeval.config import GenerateConfig, TrainConfig
from worldeval.models import wan
from worldeval.models.adapter import AdapterSpec, WorldModel
from worldeval.models.autoencoder import decode
from worldeval.models.guide import Guide, Signal
from worldeval.models.inputs import write_tensors
from worldeval.models.job import Draw, Job, TrainingClip
from worldeval.models.points import Points
from worldeval.models.sampler import Sampler
from worldeval.models.signals import fit_actions
from worldeval.models.sketch import Sketcher, thumbnails
from worldeval.models.train import train
from worldeval.store import write_arrays

PAPER = GenerateConfig(steps=50, guidance=5)
STEPS = 3  # of those that are run
ACTION_WIDTH = 14
CUDA = torch.cuda.is_available()


@dataclass(frozen=True)
class Shape:
    frames: int
    side: int
    transformer: dict[str, int]
    vae: dict[str, int]  # diffusers' defaults are Wan 2.1's
    clip: dict[str, int]


FULL = Shape(
    81,
    480,
    {"num_layers": 40, "num_attention_heads": 40, "ffn_dim": 13824, "text_dim": 4096},
    {},
    {"num_hidden_layers": 32, "num_attention_heads": 16, "hidden_size": 1280, "intermediate_size": 5120},
)
SMALL = Shape(
    5,
    32,
    {"num_layers": 2, "num_attention_heads": 1, "ffn_dim": 32, "text_dim": 32},
    {"base_dim": 4},
    {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 8, "intermediate_size": 16},
)


def now() -> float:
    if CUDA:
        torch.cuda.synchronize()
    return time.perf_counter()


def show(what: str, seconds: float) -> None:
    print(f"| {what} | {seconds:.2f} | {torch.cuda.max_memory_allocated() / 1e9:.1f} |", flush=True)


def measure(what: str, work: Callable[[], object]) -> None:
    """The second of two calls."""
    work()
    if CUDA:
        torch.cuda.reset_peak_memory_stats()
    start = now()
    work()
    show(what, now() - start)


def measure_scaled(transformer: WanTransformer3DModel, rollout: Callable[[], object]) -> None:
    """`rollout` takes STEPS guided steps, of two passes each."""
    passes: list[float] = []
    with transformer.register_forward_pre_hook(lambda *_: passes.append(now())):
        start = now()
        rollout()
        total, step = now() - start, median(np.diff(passes[::2]))
    show("A step with guidance", step)
    show("The rest of a rollout", total - STEPS * step)
    show(f"A rollout, scaled from {STEPS} steps to {PAPER.steps}", total + (PAPER.steps - STEPS) * step)


class Bench:
    def __init__(self, shape: Shape, wiring: str, folder: Path) -> None:
        self.shape, self.wiring, self.folder = shape, wiring, folder
        rng = np.random.default_rng(0)
        self.images = rng.integers(256, size=(1, shape.side, shape.side, 3), dtype=np.uint8)
        self.actions = rng.normal(size=(1, shape.frames, ACTION_WIDTH))
        self.text = torch.randn(1, 512, shape.transformer["text_dim"]).to(wan.device(), torch.bfloat16)
        with wan.device():
            self.vae = AutoencoderKLWan(**shape.vae)
        self.vae.save_pretrained(folder / "vae")

    def transformer(self, *_: object) -> WanTransformer3DModel:
        """As it is loaded in bf16, with a few small parts in fp32."""
        shape = self.shape.transformer
        branch = {"image_dim": self.shape.clip["hidden_size"], "added_kv_proj_dim": 128 * shape["num_attention_heads"]}
        torch.set_default_dtype(torch.bfloat16)
        with wan.device():
            transformer = WanTransformer3DModel(in_channels=36, attention_head_dim=128, **shape, **branch)
        torch.set_default_dtype(torch.float32)
        for name, parameter in transformer.named_parameters():
            if set(name.split(".")) & set(transformer._keep_in_fp32_modules):
                parameter.data = parameter.data.float()
        transformer.save_config(self.folder / "transformer")
        return transformer.eval()

    def image_encoder(self) -> CLIPVisionModel:
        with wan.device():
            return CLIPVisionModel(CLIPVisionConfig(patch_size=14, **self.shape.clip))

    def guide(self) -> Guide:
        cells = thumbnails(self.images).shape[1] // 2
        sketcher = Sketcher(Points(ACTION_WIDTH, 1), cells, cells) if self.wiring == "frames" else None
        return Guide({"action": fit_actions(self.actions)}, sketcher)

    def stock(self) -> None:
        """Diffusers' pipeline, with no adapter."""
        scheduler = FlowMatchEulerDiscreteScheduler(shift=PAPER.shift)
        encoder = {"image_processor": CLIPImageProcessor(), "image_encoder": self.image_encoder()}
        pipeline = WanImageToVideoPipeline(None, None, self.vae, scheduler, transformer=self.transformer(), **encoder)
        sizes = {"height": self.shape.side, "width": self.shape.side, "num_frames": self.shape.frames}
        texts = {"prompt_embeds": self.text, "negative_prompt_embeds": self.text}
        rollout = partial(pipeline, Image.fromarray(self.images[0]), **sizes, **texts)
        measure("Two steps without guidance", partial(rollout, num_inference_steps=2, guidance_scale=1))
        measure_scaled(pipeline.transformer, partial(rollout, num_inference_steps=STEPS, guidance_scale=PAPER.guidance))

    def sample(self) -> None:
        folder, settings = self.folder, TrainConfig(wiring=self.wiring)
        model = WorldModel(self.transformer(), AdapterSpec(**settings.model_dump()), self.guide())
        for parameter in model.trained().values():  # many start at zero, and a card multiplies zeros faster
            torch.nn.init.normal_(parameter, std=0.01)
        model.save(folder / "adapter")
        del model, self.vae
        gc.collect()
        self.image_encoder().save_pretrained(folder / "image_encoder")
        CLIPImageProcessor().save_pretrained(folder / "image_processor")
        write_tensors(folder / "negative", {"text": self.text[0]})
        sampler = Sampler(folder, "bf16", folder / "adapter", GenerateConfig(steps=2, guidance=1), folder / "negative")
        scene = {"text": self.text}
        signals: list[Signal] = [("action", self.actions[0])]
        measure("Encoding the first frame", lambda: scene.update(sampler.start_from(self.images, self.shape.frames)))
        measure("Preparing the signal, with any sketch", lambda: sampler.model.guide(signals, scene))
        measure("Decoding", lambda: decode(sampler.vae, scene["start"]))
        measure("Two steps without guidance", lambda: sampler(scene, signals, [0]))
        sampler.settings = PAPER.model_copy(update={"steps": STEPS})
        measure_scaled(sampler.model.transformer, lambda: sampler(scene, signals, [0]))

    def train(self) -> None:
        """One clip a step, so each sample bears a whole update of the optimiser."""
        shape, folder, starts = self.shape, self.folder, []

        class TimedJob(Job):
            def draws(self, step: int) -> Iterator[Draw]:
                starts.append(now())
                return super().draws(step)

        latents = 16, 1 + shape.frames // 4, shape.side // 8, shape.side // 8
        clip = {"video": torch.randn(latents), "start": torch.randn(latents), "frame": thumbnails(self.images)[0]}
        write_tensors(
            folder / "clip", clip | {"text": self.text[0], "image": torch.randn(257, shape.clip["hidden_size"])}
        )
        write_arrays(folder / "signals", {"action": self.actions})
        self.guide().save(folder / "guide")
        del self.vae
        paths: dict[str, Any] = {name: folder / name for name in ("guide", "resume", "output")}
        clips = [TrainingClip(encodings=[folder / "clip"], signals={"action": folder / "signals"}, window=0)]
        settings = TrainConfig(wiring=self.wiring, steps=4, batch_size=1, signal_dropout=0)
        # One rank in this process, in place of torchrun.
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT="0")
        with patch("builtins.print"):
            train(
                TimedJob(
                    weights=folder,
                    precision="bf16",
                    settings=settings,
                    seed=0,
                    clips=clips,
                    projections=["action"],
                    **paths,
                )
            )
        show("A training sample under ZeRO-2", median(np.diff(starts[1:])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["stock", "sample", "train"])
    parser.add_argument("--wiring", choices=["frames", "text"], default="frames")
    parser.add_argument("--small", action="store_true")
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name() if CUDA else 'CPU'}, torch {torch.__version__}\n")
    print("| Work | Seconds | Peak GPU memory, GB |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        bench = Bench(SMALL if options.small else FULL, options.wiring, Path(folder))
        with patch.object(wan, "load_transformer", bench.transformer):
            getattr(bench, options.part)()


if __name__ == "__main__":
    main()
