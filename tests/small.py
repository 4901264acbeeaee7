"""The smallest project that goes through every stage. It ranks badly, and takes seconds."""

import shutil

import trusted
import yaml

from worldeval.store import read_json
from worldeval.testbed.record import write_episode

SETTINGS = {
    "data": [{"path": "scenes", "use": "scenes"}, {"path": "rollouts", "use": "training"}],
    "policies": [{"name": "act", "checkpoints": "run", "loader": "trusted:Scripted"}],
    "train": {"steps": 40, "batch_size": 2, "save_every": 5, "sketch_steps": 210, "signals": ["action"]},
    "generate": {"steps": 1, "batch_size": 2},
    "judge": {"steps": 120},
    "score": {"features": "own:Colours"},
}


def build(root):
    for purpose, count, misses in (("scenes", 6, 0), ("rollouts", 20, 0.5)):
        for start in trusted.of_task(purpose, count):
            write_episode(root / purpose, start, trusted.plan(start, misses))
    trusted.save(root / "run/100", 1)
    trusted.save(root / "run/200", 0)
    (root / "worldeval.yaml").write_text(yaml.safe_dump(SETTINGS))
    return root / "worldeval.yaml"


def copy(root, folder):
    return shutil.copytree(root, folder / root.name, symlinks=True)


def findings(root):
    """All of the newest results that does not depend on when, where or how they were computed."""
    results = root / "results/latest"
    summary = read_json(results / "summary.json") | dict.fromkeys(("run", "cost", "work", "code_version"))
    return summary, {each.name: each.read_bytes() for each in (*results.glob("*.csv"), *results.glob("videos/*"))}


def computed(root):
    work = read_json(root / "results/latest/summary.json")["work"]
    return {stage: each["computed"] for stage, each in work.items() if each["computed"]}
