"""Pretraining a small Wan pipeline."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from worldeval import datasets
from worldeval.config import Footage, PretrainConfig
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError
from worldeval.models import wan
from worldeval.models.pretrain import train_transformer, write_pipeline
from worldeval.models.pretrain_vae import CROP, train_vae
from worldeval.progress import counted
from worldeval.store import Store, atomic, key
from worldeval.tasks.stage import stage

VERSION = 1


def _clips(footage: Footage) -> tuple[np.ndarray, list[str]]:
    """Clips of one shape, and their instructions."""
    if min(footage.clip.height, footage.clip.width) < CROP:
        raise WorldEvalError(f"Pretraining needs clip.height and clip.width of at least {CROP}.")
    found = (each for data in footage.data if data.use != "scenes" for each in datasets.read(data).episodes)
    episodes = [replace(each, digest=each.name) for each in found]  # which decides where its clips start
    cutter = Cutter.fitting(footage.clip, episodes)
    windows = [(episode, window) for episode in episodes for window in cutter.windows(episode)]
    clips = np.stack([cutter.pixels(*each) for each in counted(windows, len(windows), "Reading clips")])
    return clips, [episode.instruction for episode, _ in windows]


@stage
def pretrain_pipeline(config: PretrainConfig) -> Path:
    if config.output.exists():
        raise WorldEvalError(f"{config.output} exists already. Move it away, or change `output`.")
    clips, instructions = map(list, zip(*map(_clips, config.footage), strict=True))

    def progress(steps: int, doing: str) -> Iterator[int]:
        return counted(range(steps), steps, doing)

    content = [(hashlib.sha256(each.data).hexdigest(), each.shape) for each in clips]
    name = key(VERSION, content, config.vae_steps, config.seed)
    kept = Store(config.state / "store").path("vaes", name, "")
    if not kept.exists():
        with atomic(kept) as folder:
            vae = train_vae(clips, config.vae_steps, progress(config.vae_steps, "Training the VAE"), config.seed)
            wan.contiguous(vae).save_pretrained(folder / "vae")
    with atomic(config.output) as folder:
        write_pipeline(folder, wan.load_vae(kept), [text for own in instructions for text in own], config.seed)
        steps = config.transformer_steps
        train_transformer(folder, clips, instructions, steps, progress(steps, "Training the transformer"), config.seed)
    return config.output
