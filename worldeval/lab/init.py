"""`worldeval init`: a commented config for a lab's own data and checkpoints."""

import json
import os
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import jinja2
import torch
from PIL import Image

from worldeval import datasets
from worldeval.config import DataConfig
from worldeval.datasets import holdout
from worldeval.datasets.body import Body
from worldeval.errors import WorldEvalError
from worldeval.lab import deployments
from worldeval.policies import checkpoints
from worldeval.records import Episode
from worldeval.stats.thresholds import LEAST_SCENES


def _loader(checkpoint: Path) -> str:
    if checkpoint.is_file():
        with checkpoint.open("rb") as file:  # the keys of a saved dictionary come near its start
            return "latents" if b"encoded_action" in file.read(1 << 22) else "torch"
    if any(checkpoint.rglob("*.hdf5")):
        return "latents"
    about = json.loads(path.read_bytes()) if (path := checkpoint / "config.json").exists() else {}
    if "type" in about and "input_features" in about:
        return "lerobot"
    return {"openvla": "openvla", "qwen2_vla": "dexvla"}.get(about.get("model_type", ""), "torch")


def _lerobot_python(folder: Path) -> Path | None:
    """LeRobot's interpreter: of an environment beside the training run, or else of the one on the PATH."""
    trainers = [each for above in folder.absolute().parents[:4] for each in above.glob("*/bin/lerobot-train")]
    trainer = next(iter(trainers), None) or shutil.which("lerobot-train")
    return Path(trainer).with_name("python") if trainer else None


def _policy(folder: Path, python: Path | None) -> dict[str, Any]:
    if not (found := checkpoints.paths(folder) or checkpoints.paths(folder, "latents")):
        raise WorldEvalError(f"{folder} has no checkpoint. Give a folder that has a folder or a weights file for each.")
    loader, run = _loader(next(iter(found.values()))), folder.absolute()
    name = re.sub(r"\W+", "_", run.parent.name if run.name == "checkpoints" else run.stem)
    python = python or (_lerobot_python(folder) if loader == "lerobot" else None)
    return {"name": name, "checkpoints": folder, "found": len(found), "loader": loader, "python": python}


def _classifier_can_learn(episodes: list[Episode]) -> bool:
    by_use = {
        "both": [replace(each, digest=str(number)) for number, each in enumerate(episodes)],
        "training": [],
        "scenes": [],
    }
    scenes, training = holdout.split(by_use, 40)
    counts = Counter((episode.task, episode.success) for episode in training)
    return all(counts[scene.task, success] >= 2 for scene in scenes for success in (True, False))


def init(root: Path, data: list[Path], folders: list[Path], python: Path | None) -> Path:
    """Write the config, and beside it its deployments and a frame of each dataset to check its colours by."""
    if (config := root / "worldeval.yaml").exists():
        raise WorldEvalError(f"{config} exists already. Move it away, or choose another folder.")
    policies = [_policy(folder, python) for folder in folders]
    found = [datasets.read(DataConfig(path=path)) for path in data]
    sizes = Counter(episode.task for dataset in found for episode in dataset.episodes)
    # Tasks too small to hold scenes out of are ranked as one. Each episode keeps its instruction.
    pooled = "" in sizes if len(sizes) == 1 else median(sizes.values()) < LEAST_SCENES
    task = data[0].absolute().stem if pooled else None
    episodes = [
        replace(
            each, name=f"{path.name}/{each.name}", task=task or each.task, instruction=each.instruction or task or ""
        )
        for path, dataset in zip(data, found, strict=True)
        for each in dataset.episodes
    ]

    def quoted(value: object) -> str:
        if isinstance(value, Path):
            inside = value.absolute().is_relative_to(root.absolute())
            value = os.path.relpath(value, root) if inside else os.path.abspath(value)  # noqa: PTH100
        return json.dumps(value, ensure_ascii=False)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("worldeval.lab", "."), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["quoted"] = quoted
    text = templates.get_template("worldeval.yaml.jinja").render(
        data=zip(data, (dataset.describe() for dataset in found), strict=True),
        task=task,
        cameras=episodes[0].cameras,
        policies=policies,
        unknown=Body.fitting(episodes[0], episodes).unknown.nonzero()[0].tolist(),
        latents=any(policy["loader"] == "latents" for policy in policies),
        gpu=torch.cuda.is_available(),
        classifier=_classifier_can_learn(episodes),
    )
    root.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(found, 1):
        Image.fromarray(dataset.frame(0, 0, None)).save(root / f"preview-{number}.png")
    config.write_text(text, encoding="utf-8")
    deployments.write(config, root.resolve().name)
    return config
