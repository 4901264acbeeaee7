"""LeRobot's checkpoints."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.pretrained import PreTrainedPolicy

from .hooked import DEVICE, Hooked

IMAGES = "observation.images."
LAYERS = dict.fromkeys(("pi0", "pi05", "smolvla"), "model.action_out_proj")
LAYERS |= {"act": "model.action_head", "diffusion": "diffusion.unet.final_conv.1"}


def _require_statistics(pipeline: Any, features: dict[str, Any], config: PreTrainedConfig) -> None:
    """LeRobot skips a feature whose statistics are missing, and the policy then works in the wrong units."""
    known = {name for step in pipeline.steps for name in getattr(step, "stats", None) or ()}
    scaled = {
        name for name, each in features.items() if config.normalization_mapping.get(each.type, "IDENTITY") != "IDENTITY"
    }
    if missing := sorted(scaled - known):
        raise ValueError(f"its processors have no normalisation statistics for {', '.join(missing)}")


def _training_rate(checkpoint: Path) -> float | None:
    """That of the dataset that it was trained on, if that is still where it was."""
    try:
        root = json.loads((checkpoint / "train_config.json").read_bytes())["dataset"]["root"]
        return json.loads(Path(root, "meta/info.json").read_bytes())["fps"]
    except (OSError, KeyError, TypeError):
        return None


class Policy(Hooked):
    def __init__(self, checkpoint: Path, layer: str | None = None) -> None:
        config = PreTrainedConfig.from_pretrained(checkpoint)
        if not (layer := layer or LAYERS.get(config.type)):
            raise ValueError(f"it is a {config.type} policy; name its action layer in `options: {{layer: ...}}`")
        if not (checkpoint / "policy_preprocessor.json").exists():
            raise ValueError("it is from a LeRobot that saved no processors; migrate it with LeRobot's own script")
        config.device = DEVICE
        # The checkpoint holds the backbones, so nothing is downloaded.
        config.pretrained_backbone_weights, config.load_vlm_weights = None, False
        # Not the class's own from_pretrained: pi0's prints a warning and returns random weights when loading fails.
        load = PreTrainedPolicy.from_pretrained.__func__
        self._model = load(get_policy_class(config.type), checkpoint, config=config, strict=True)
        self._before, self._after = make_pre_post_processors(
            config, str(checkpoint), preprocessor_overrides={"device_processor": {"device": DEVICE}}
        )
        _require_statistics(self._before, config.input_features, config)
        _require_statistics(self._after, config.output_features, config)

        # A fine-tune of a base model renames the dataset's cameras to the base's, and may leave some of those unused.
        renamed = {old: new for step in self._before.steps for old, new in getattr(step, "rename_map", {}).items()}
        features = config.image_features
        sources = {old: new for old, new in renamed.items() if new in features}
        sources = sources or {name: name for name in features if "empty_camera" not in name}
        self._images = {old.removeprefix(IMAGES): (old, features[new].shape[1:]) for old, new in sources.items()}
        super().__init__((self._model, self._chunk), layer, list(self._images), config.n_action_steps)
        self.history, self._stacked = config.n_obs_steps, config.type == "diffusion"
        self.fps, self.action_names = _training_rate(checkpoint), getattr(config, "action_feature_names", None)

    def _chunk(self, images: dict[str, np.ndarray], state: np.ndarray, instruction: str) -> torch.Tensor:
        lead = (1, self.history) if self._stacked or self.history > 1 else (1,)
        batch = {"observation.state": torch.from_numpy(state).reshape(*lead, -1), "task": [instruction]}
        for camera, (name, size) in self._images.items():
            pixels = torch.from_numpy(images[camera]).reshape(-1, *images[camera].shape[-3:]).permute(0, 3, 1, 2) / 255
            if self._model.config.type in ("act", "diffusion"):  # the others resize and pad for themselves
                pixels = torch.nn.functional.interpolate(pixels, size, mode="bilinear", antialias=True)
            batch[name] = pixels.unflatten(0, lead)
        self._model.reset()
        return self._after(self._model.predict_action_chunk(self._before(batch)))
