"""Named sets of settings. A config's own values win over its preset's, and those over the defaults in `config`."""

from typing import Any

WAN_14B = "Wan-AI/Wan2.1-I2V-14B-480P-Diffusers"

PRESETS: dict[str, dict[str, Any]] = {
    # The defaults: the paper's sizes and schedule, with the wiring that follows actions frame by frame.
    "large": {"model": {"weights": WAN_14B}},
    "paper": {
        "model": {"weights": WAN_14B},
        "signal": "policy2vec",
        "mode": "replay",
        "train": {"signals": ["policy2vec"], "wiring": "text", "signal_dropout": 0, "decay": False},
        "generate": {"calibrate": False},
        "judge": {"name": "gemini"},
    },
    "mini": {
        "model": {"weights": "wan-mini", "precision": "fp32"},
        "clip": {"height": 64, "width": 64, "frames": 13, "per_episode": 1},
        "train": {
            "steps": 400,
            "batch_size": 8,
            "micro_batch_size": 8,
            "learning_rate": 5e-3,
            "rank": 32,
            "lora_alpha": 32,
            "shift": 30,
            "bell_weighting": False,
            "signal_dropout": 0.03,
            "gradient_checkpointing": False,
            "save_every": 200,
        },
        "generate": {"guidance": 1},  # which spoils this model's videos
    },
}
