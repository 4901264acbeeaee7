"""Training a small Wan image-to-video pipeline from scratch, on video and text alone."""

import string
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKLWan, FlowMatchEulerDiscreteScheduler, WanImageToVideoPipeline, WanTransformer3DModel
from transformers import T5Tokenizer, UMT5Config, UMT5EncoderModel

from worldeval.models import wan
from worldeval.models.autoencoder import encode_clips, encode_starts
from worldeval.models.encoders import TextEncoder
from worldeval.models.muon import Muon
from worldeval.models.objective import flow_loss, shifted

TEXT_WIDTH = 32
TEXT_TOKENS = 16
BATCH = 32


def write_pipeline(folder: Path, vae: AutoencoderKLWan, instructions: list[str], seed: int) -> None:
    """Save a pipeline around `vae`, with an untrained transformer.

    The text encoder stays at its random start. It only has to give each instruction a code of its own.
    """
    torch.manual_seed(seed)
    words = sorted({f"▁{word}" for instruction in instructions for word in instruction.split()})
    pieces = ["<pad>", "</s>", "<unk>", "▁", *words, *string.ascii_letters, *string.digits]
    tokenizer = T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0, model_max_length=TEXT_TOKENS)
    text = UMT5Config(vocab_size=len(pieces), d_model=TEXT_WIDTH, d_kv=8, d_ff=64, num_layers=1, num_heads=4)
    transformer = WanTransformer3DModel(
        num_attention_heads=4,
        attention_head_dim=32,
        in_channels=2 * vae.config.z_dim + 4,
        out_channels=vae.config.z_dim,
        text_dim=TEXT_WIDTH,
        freq_dim=32,
        ffn_dim=384,
        num_layers=4,
    )
    vae.register_to_config(_name_or_path="")  # or the saved config would name a folder on this machine
    WanImageToVideoPipeline(
        tokenizer=tokenizer,
        text_encoder=UMT5EncoderModel(text),
        vae=wan.contiguous(vae),
        scheduler=FlowMatchEulerDiscreteScheduler(shift=5),
        transformer=transformer,
    ).save_pretrained(folder)


def _encoded(vae: AutoencoderKLWan, clips: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    batches = [clips[index : index + BATCH] for index in range(0, len(clips), BATCH)]
    videos = torch.cat([encode_clips(vae, batch) for batch in batches]).contiguous()
    return videos, torch.cat([encode_starts(vae, batch[:, 0], clips.shape[1]) for batch in batches]).contiguous()


def train_transformer(
    folder: Path,
    footage: list[np.ndarray],
    instructions: list[list[str]],
    steps: int,
    progress: Iterable[int],
    seed: int,
) -> None:
    """Train the pipeline in `folder` on sets of (N, T, H, W, 3) uint8 clips in turn, each with its instruction."""
    vae, encode_text = wan.load_vae(folder), TextEncoder(folder, "fp32")
    encoded = [(*_encoded(vae, clips), own) for clips, own in zip(footage, instructions, strict=True)]
    texts = {text: encode_text(text) for text in set().union(*instructions)}

    torch.manual_seed(seed)
    transformer = wan.load_transformer(folder, "fp32").train()
    optimiser = Muon(transformer, 3e-3, steps, weight_decay=0.05)
    for step in progress:
        videos, starts, own = encoded[step % len(encoded)]
        chosen = torch.randint(len(videos), (BATCH,))
        scene = {"start": starts[chosen], "text": torch.stack([texts[own[index]] for index in chosen])}
        clean, sigma = videos[chosen], shifted(torch.rand(BATCH, device=videos.device), 5)
        predict = partial(wan.velocity, transformer, sigma=sigma, scene=scene)
        optimiser.step(flow_loss(predict, clean, torch.randn_like(clean), sigma).mean())
    transformer.register_to_config(_name_or_path="")
    transformer.save_pretrained(folder / "transformer")
