"""A project of one task whose adapter is trained enough to be trusted, so that nights on it can promote."""

import json
import shutil

import numpy as np
import yaml

from worldeval.testbed import script
from worldeval.testbed.record import starts, write_episode

TASK = "strike_block"


def of_task(purpose, count):
    return [each for each in starts(purpose, count, 0) if each.state.task == TASK]


def save(folder, misses, fault=None):
    """A checkpoint of `Scripted`, which misses this share of the scenes."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "skill.json").write_text(json.dumps({"misses": misses, "fault": fault}))


def plan(start, misses):
    rng = np.random.default_rng(start.policy_seed)
    missed, angle = rng.random() < misses, rng.uniform(0, 2 * np.pi)
    aside = 0.16 * missed * np.array([np.cos(angle), np.sin(angle)])
    return script.demonstrate(start.state, np.tile(aside, (3, 1)))


class Scripted:
    """It knows each scene by its seed, so what it would do on the robot is known."""

    cameras = ("cam_high",)

    def __init__(self, checkpoint, api_key=None):
        self._skill = json.loads((checkpoint / "skill.json").read_text())
        self._scenes = {each.policy_seed: each for each in (*of_task("scenes", 40), *of_task("rollouts", 200))}
        self.horizon = len(plan(next(iter(self._scenes.values())), 0))

    def act(self, images, states, instructions, seeds):
        if self._skill["fault"] == "raises":
            raise RuntimeError("out of memory")
        plans = np.stack([plan(self._scenes[seed], self._skill["misses"]) for seed in seeds])
        return plans * (np.nan if self._skill["fault"] == "nan" else 1), plans


def build(root):
    for start in of_task("scenes", 20):
        write_episode(root / "scenes", start, plan(start, 0))
    for start in of_task("rollouts", 200):
        write_episode(root / "rollouts", start, plan(start, 0.5), checkpoint="earlier/1")
    save(root / "run/100", 1)
    save(root / "run/200", 0.6)
    config = {
        "data": [{"path": "scenes", "use": "scenes"}, {"path": "rollouts", "use": "training"}],
        "policies": [
            {"name": "act", "checkpoints": "run", "loader": "trusted:Scripted", "options": {"api_key": "s3cret"}}
        ],
        "train": {"steps": 100, "sketch_steps": 1000, "signals": ["action"]},
        "judge": {"name": "own:Yellow"},
        "nightly": {"stop_early": False},
        "score": {"features": "own:Colours"},
    }
    (root / "worldeval.yaml").write_text(yaml.safe_dump(config))
    return root / "worldeval.yaml"


def copy(trained, folder):
    """With a registry of its own."""
    from worldeval.flows.train import train

    root = shutil.copytree(trained, folder / "lab", ignore=shutil.ignore_patterns("mlflow.db", "artifacts"))
    train.fn(root / "worldeval.yaml")
    return root


def change(root, **settings):
    (config := root / "worldeval.yaml").write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | settings))
    return config


def decisions(summary):
    return {each["checkpoint"]: each["decision"] for each in summary["promotion"]["decisions"]}
