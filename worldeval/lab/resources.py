"""Whether this machine has the weights, the GPU memory and the disk for a run. The sizes are estimates from shapes."""

import math
import shutil
from functools import cache
from pathlib import Path

import torch
from diffusers import WanTransformer3DModel

from worldeval.config import Config
from worldeval.errors import WorldEvalError
from worldeval.models import sketch
from worldeval.models.launch import rank_count
from worldeval.models.weights import locate
from worldeval.tasks.ingest import Data

GB = 1e9


@cache
def shape(name: str, root: Path) -> tuple[Path, WanTransformer3DModel]:
    folder = locate(name, root, ["model_index.json", "*/config.json"])
    with torch.device("meta"):
        return folder, WanTransformer3DModel.from_config(WanTransformer3DModel.load_config(folder / "transformer"))


def weights(config: Config) -> str:
    model = shape(config.model.weights, config.root)[1]
    if model.config.in_channels != 2 * model.config.out_channels + 4:
        raise WorldEvalError(f"{config.model.weights} is not a Wan 2.1 image-to-video model. Fix model.weights.")
    return f"{config.model.weights} has {model.num_parameters():,} parameters."


def gpu(config: Config) -> str:
    model, ranks = shape(config.model.weights, config.root)[1], rank_count(config.train)
    needed = model.num_parameters() * (2 if config.model.precision == "bf16" else 4)
    if not torch.cuda.is_available():
        if needed > GB:
            raise WorldEvalError(f"There is no GPU, and the model's {needed / GB:.0f} GB need one. Try `preset: mini`.")
        return "There is none, and the model is small enough for the CPU."
    free = min(torch.cuda.mem_get_info(index)[0] for index in range(ranks))
    if free < 1.2 * needed:  # ZeRO-3 would let training fit, but sampling holds all the weights on one card
        raise WorldEvalError(f"The weights alone take {needed / GB:.0f} GB, and a GPU has {free / GB:.0f} GB free.")
    return f"{free / GB:.0f} GB are free, and the weights take {needed / GB:.1f} GB."


def disk(config: Config, data: Data, checkpoints: int) -> str:
    folder, model = shape(config.model.weights, config.root)
    cutter, wan = data.cutter, model.config
    pixels = cutter.height * cutter.width * len(cutter.cameras)
    clip = 2 * 4 * wan.out_channels * (1 + cutter.frames // 4) * pixels / 64 + 514 * (wan.image_dim or 0)
    clip += 3 * (cutter.frames + 1) * pixels * min(1, sketch.HEIGHT / cutter.height) ** 2
    clips = sum(max(cutter.per_episode, cutter.chained * cutter.count(each.seconds)) for each in data.training)
    seconds = sum(data.horizons.get(each.task, cutter.count(each.seconds) * cutter.seconds) for each in data.scenes)
    videos = 0.15 * pixels * seconds / cutter.seconds_per_frame  # and a copy in MLflow
    store = clip * (clips + len(data.scenes)) + 2 * videos * checkpoints
    files = {file for episode in (*data.scenes, *data.training) for file in episode.recording.files}
    cached = sum(file.stat().st_size for file in files if file.is_relative_to(config.root.resolve()))
    needs = [(config.root, store + cached * (not (config.root / ".dvc").exists()))]
    if not any(folder.glob("transformer/*.safetensors")):  # fp32, and a third more for the encoders
        needs.append((folder, 4 * model.num_parameters() * 4 / 3))
    for place, _ in needs:
        needed = sum(size for other, size in needs if other.stat().st_dev == place.stat().st_dev)
        if (free := shutil.disk_usage(place).free) < needed:
            raise WorldEvalError(
                f"A first run needs about {math.ceil(needed / GB)} GB on the disk of {place}, "
                f"which has {free / GB:.1f} GB free. Free some, or lower clip.per_episode or the clip's size."
            )
    return f"A first run needs about {sum(size for _, size in needs) / GB:.2f} GB."
