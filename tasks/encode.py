"""Encode: what Wan's VAE, text encoder and image encoder make of the data. tasks/signals.py encodes the signals."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worldeval.models import gpus, wan
from worldeval.models.autoencoder import encode_clips
from worldeval.models.encoders import StartEncoder, TextEncoder
from worldeval.models.inputs import write_tensors
from worldeval.models.roughen import roughened
from worldeval.models.sketch import thumbnails
from worldeval.progress import counted
from worldeval.records import Episode
from worldeval.store import key, seed_from
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

VERSION = 2
BATCH_PIXELS = 2_000_000  # small clips are encoded many at a time, and large ones alone


@dataclass(frozen=True)
class Encodings:
    texts: dict[str, Path]  # by instruction
    clips: dict[str, list[Path]]  # by a training episode's digest, one for each of its windows
    starts: dict[str, Path]  # by the digest of a scene or a check


def _texts(run: Run, instructions: set[str]) -> dict[str, Path]:
    precision = run.config.model.precision
    encoder = run.weights_digest("tokenizer", "text_encoder"), precision, wan.has_image_branch(run.weights)
    paths = {text: run.store.path("texts", key(VERSION, encoder, text)) for text in instructions}
    if missing := [text for text, path in paths.items() if run.store.needs("encode", path)]:
        with gpus.timed(run.spent["encode"]):
            encode = TextEncoder(run.weights, precision)
            for text in counted(missing, len(missing), "Encoding instructions"):
                write_tensors(paths[text], {"text": encode(text)})
    return paths


def _pictures(run: Run, data: Data, wanted: dict[Path, tuple[Episode, np.ndarray]], doing: str) -> None:
    """Encode frames of episodes: a whole clip, or a first frame alone."""
    missing = [path for path in wanted if run.store.needs("encode", path)]
    if not missing:
        return
    cutter, model = data.cutter, run.config.model
    vae = wan.load_vae(run.weights, model.precision, model.compile)
    encode_starts = StartEncoder(run.weights, model.precision, vae)
    size = max(1, BATCH_PIXELS // (cutter.frames * cutter.height * cutter.width * len(cutter.cameras)))
    batches = [missing[first : first + size] for first in range(0, len(missing), size)]
    for paths in counted(batches, len(batches), f"{doing}, in batches"):
        clips = np.stack([cutter.pixels(*wanted[path]) for path in paths])
        firsts = clips[:, 0].copy()
        with gpus.timed(run.spent["encode"]):
            if later := [row for row, path in enumerate(paths) if cutter.chained and wanted[path][1][0] > 0]:
                firsts[later] = roughened(vae, firsts[later], [seed_from(paths[row].stem) for row in later])
            tensors = encode_starts(firsts, cutter.frames)
            if clips.shape[1] > 1:
                tensors |= {"video": encode_clips(vae, clips), "frames": thumbnails(clips)}
        for row, path in enumerate(paths):
            write_tensors(path, {name: tensor[row] for name, tensor in tensors.items()})


@stage
def encode(run: Run, data: Data) -> Encodings:
    cutter = data.cutter
    encoders = key(run.weights_digest("vae", "image_encoder", "image_processor"), run.config.model.precision)

    def path(episode: Episode, indices: np.ndarray) -> Path:
        shape = cutter.cameras, cutter.height, cutter.width, cutter.frames, cutter.chained
        return run.store.path("clips", key(VERSION, encoders, episode.digest, shape, indices.tolist()))

    first, scenes = np.array([0]), [*data.scenes, *data.checks]
    starts = {scene.digest: path(scene, first) for scene in scenes}
    _pictures(run, data, {starts[scene.digest]: (scene, first) for scene in scenes}, "Encoding scenes")
    clips: dict[str, list[Path]] = {}
    wanted = {}
    training = [] if data.lesson else data.training
    for episode in training:
        for window in cutter.windows(episode):
            clips.setdefault(episode.digest, []).append(clip := path(episode, window))
            wanted[clip] = episode, window
    _pictures(run, data, wanted, "Encoding clips")
    instructions = {episode.instruction for episode in (*scenes, *training)}
    return Encodings(_texts(run, instructions | {run.config.generate.negative_prompt}), clips, starts)
