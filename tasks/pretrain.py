"""Pretraining a small Wan pipeline."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from worldeval import datasets
from worldeval.config import PretrainConfig
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError
from worldeval.models import wan
from worldeval.models.pretrain import train_transformer, write_pipeline
from worldeval.models.pretrain_vae import CROP, train_vae
from worldeval.progress import counted
from worldeval.store import Store, atomic, key
from worldeval.tasks.stage import stage

VERSION = 1


@stage
def pretrain_pipeline(config: PretrainConfig) -> Path:
    if config.output.exists():
        raise WorldEvalError(f"{config.output} exists already. Move it away, or change `output`.")
    if min(config.clip.height, config.clip.width) < CROP:
        raise WorldEvalError(f"Pretraining needs clip.height and clip.width of at least {CROP}.")
    episodes = [episode for data in config.data if data.use != "scenes" for episode in datasets.read(data).episodes]
    cutter = Cutter.fitting(config.clip, episodes)
    clips = np.stack([cutter.clip(episode) for episode in counted(episodes, len(episodes), "Reading episodes")])
    instructions = [episode.instruction for episode in episodes]

    def progress(steps: int, doing: str) -> Iterator[int]:
        return counted(range(steps), steps, doing)

    name = key(VERSION, hashlib.sha256(clips.data).hexdigest(), clips.shape, config.vae_steps, config.seed)
    kept = Store(config.state / "store").path("vaes", name, "")
    if not kept.exists():
        with atomic(kept) as folder:
            vae = train_vae(clips, config.vae_steps, progress(config.vae_steps, "Training the VAE"), config.seed)
            wan.contiguous(vae).save_pretrained(folder / "vae")
    with atomic(config.output) as folder:
        write_pipeline(folder, wan.load_vae(kept), instructions, config.seed)
        steps = config.transformer_steps
        train_transformer(folder, clips, instructions, steps, progress(steps, "Training the transformer"), config.seed)
    return config.output
