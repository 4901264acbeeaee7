"""LeRobot's real model classes with tiny random weights. This runs in LeRobot's interpreter.

`python tiny_lerobot.py KIND DATASET FOLDER` saves a checkpoint. With `-` for KIND, it saves what LeRobot itself does
with that checkpoint at frame 50. `Policy` is the built-in loader, with pi0's fixed sizes shrunk in the same way.
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors

WORLDEVAL = Path(__file__).parents[1] / "worldeval"
TOKENIZER = str(WORLDEVAL / "models/wan_mini/tokenizer")
sys.path.append(str(WORLDEVAL / "policies"))
loader = importlib.import_module("policy_loaders.lerobot")
Policy = loader.Policy

for family in ("pi0", "pi05"):
    module = importlib.import_module(f"lerobot.policies.{family}.modeling_{family}")
    module.get_gemma_config = lambda _, module=module: module.GemmaConfig(32, 1, 32, 8, 1, 8)

    def shrunk(config, full=module.PaliGemmaForConditionalGenerationWithPiGemma):
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config.vision_config.update(sizes | {"projection_dim": 32})
        return full(config=config)

    module.PaliGemmaForConditionalGenerationWithPiGemma = shrunk


def smolvlm(folder):
    import transformers as hf

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = sizes | {"model_type": "llama", "vocab_size": 256, "num_key_value_heads": 2, "pad_token_id": 0}
    hf.SmolVLMConfig(vision_config=sizes | {"image_size": 64, "patch_size": 16}, text_config=text).save_pretrained(
        folder
    )
    tokens = {
        f"{name}_token": f"<{name}>" for name in ("fake_image", "global_image", "image", "video", "end_of_utterance")
    }
    tokenizer = hf.AutoTokenizer.from_pretrained(TOKENIZER, extra_special_tokens=tokens)
    hf.SmolVLMProcessor(hf.SmolVLMImageProcessor(), tokenizer, hf.SmolVLMVideoProcessor()).save_pretrained(folder)
    return {"vlm_model_name": str(folder), "resize_imgs_with_padding": (64, 64), "num_vlm_layers": 2}


def save(kind, dataset, folder):
    features = json.loads((dataset / "meta/info.json").read_text())["features"]
    camera = next(name for name in features if list(dataset.glob(f"videos/**/{name}")))
    state, action = (tuple(features[name]["shape"]) for name in ("observation.state", "action"))
    settings = {"dim_model": 32, "dim_feedforward": 32, "pretrained_backbone_weights": None, "n_action_steps": 100}
    if kind != "act":
        settings = smolvlm(folder.with_name(".vlm")) if kind == "smolvla" else {"text_tokenizer_name": TOKENIZER}
    inputs = {
        camera: PolicyFeature(FeatureType.VISUAL, (3, *features[camera]["shape"][:2])),
        "observation.state": PolicyFeature(FeatureType.STATE, state),
    }
    outputs = {"action": PolicyFeature(FeatureType.ACTION, action)}
    config = make_policy_config(kind, input_features=inputs, output_features=outputs, device="cpu", **settings)
    known = json.loads((dataset / "meta/stats.json").read_text())
    statistics = {
        name: {part: torch.tensor(each).float() for part, each in known[name].items()}
        for name in ("observation.state", "action")
    }
    statistics[camera] = {"mean": torch.full((3, 1, 1), 0.5), "std": torch.full((3, 1, 1), 0.25)}
    torch.manual_seed(0)
    policy = get_policy_class(kind)(config)
    if kind == "act":  # it is evaluated, and full-sized random weights may act out of the data's range and be refused
        policy.model.action_head.weight.data /= 10
    for part in (policy, *make_pre_post_processors(config, dataset_stats=statistics)):
        part.save_pretrained(folder)


def answer(dataset, folder):
    """As on a robot: one frame after another, an action at a time."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    config = PreTrainedConfig.from_pretrained(folder)
    policy = get_policy_class(config.type).from_pretrained(folder).eval()
    before, after = make_pre_post_processors(config, str(folder))
    frames, calls = LeRobotDataset("local/droid", dataset, video_backend="pyav"), []
    policy.get_submodule(loader.LAYERS[config.type]).register_forward_pre_hook(
        lambda _, inputs: calls.append(inputs[0])
    )
    observations = [
        before({name: frames[step][name] for name in (*config.input_features, "task")}) for step in (49, 50)
    ]
    for observation in observations[:1] * 50:
        policy.select_action(observation)
    torch.manual_seed(50)
    actions = [after(policy.select_action(observations[1])) for _ in range(10)]
    latents = calls[-1][0].T[1:] if config.type == "diffusion" else calls[-1][0]
    np.savez(folder.parent / "answer.npz", actions=torch.cat(actions), latents=latents[:10].float())


if __name__ == "__main__":
    kind, places = sys.argv[1], list(map(Path, sys.argv[2:]))
    answer(*places) if kind == "-" else save(kind, *places)
