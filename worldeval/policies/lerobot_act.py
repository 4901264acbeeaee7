"""LeRobot's ACT checkpoints. The worker imports this file in an interpreter that has LeRobot and not WorldEval."""

import json
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors

IMAGES = "observation.images."


class Policy:
    def __init__(self, checkpoint: Path) -> None:
        kind = json.loads((checkpoint / "config.json").read_bytes()).get("type")
        if kind != "act":
            raise ValueError(f"this loader reads ACT checkpoints, and this one is {kind}; name your own in `loader`")
        config = PreTrainedConfig.from_pretrained(checkpoint)
        config.device = "cuda" if torch.cuda.is_available() else "cpu"
        config.pretrained_backbone_weights = None  # the checkpoint holds the backbone, so nothing is downloaded
        self._policy = ACTPolicy.from_pretrained(checkpoint, config=config, strict=True)
        self._before, self._after = make_pre_post_processors(
            config, str(checkpoint), preprocessor_overrides={"device_processor": {"device": config.device}}
        )
        # LeRobot skips a feature whose statistics are missing, and the policy then answers in the wrong units.
        for pipeline, needed in ((self._before, config.input_features), (self._after, config.output_features)):
            known = {name for step in pipeline.steps for name in getattr(step, "stats", None) or ()}
            if missing := sorted(set(needed) - known):
                raise ValueError(f"its processors have no normalisation statistics for {', '.join(missing)}")
        self._images = config.image_features
        self.cameras = tuple(name.removeprefix(IMAGES) for name in self._images)
        self.horizon = config.n_action_steps

    @torch.no_grad()
    def act(
        self, images: dict[str, np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        batch = {"observation.state": torch.from_numpy(states), "task": instructions}
        for camera, (name, feature) in zip(self.cameras, self._images.items(), strict=True):
            pixels = torch.from_numpy(images[camera]).permute(0, 3, 1, 2) / 255
            batch[name] = torch.nn.functional.interpolate(pixels, feature.shape[1:], mode="bilinear", antialias=True)
        latents = []
        self._policy.reset()
        with self._policy.model.action_head.register_forward_pre_hook(lambda _, inputs: latents.append(inputs[0])):
            actions = self._after(self._policy.predict_action_chunk(self._before(batch)))
        return actions.cpu().numpy(), latents[-1].float().cpu().numpy()
