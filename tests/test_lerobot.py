"""Real robot footage, and ACT checkpoints that LeRobot itself trains. `make lerobot` builds its environment."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from recordings import episodes
from safetensors.numpy import load_file, save_file

from worldeval.config import PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.policies.client import connect
from worldeval.records import Checkpoint
from worldeval.store import read_json

BIN = Path(__file__).parents[1] / ".venv-lerobot/bin"
pytestmark = pytest.mark.skipif(not BIN.exists(), reason="LeRobot is not installed; `make lerobot` installs it")

TRAINING = (
    "--dataset.repo_id=local/droid --dataset.video_backend=pyav --policy.type=act --policy.device=cpu "
    "--policy.push_to_hub=false --policy.pretrained_backbone_weights=null --policy.dim_model=64 "
    "--policy.dim_feedforward=128 --policy.n_heads=4 --policy.chunk_size=60 --policy.n_action_steps=50 "
    "--batch_size=2 --steps=4 --save_freq=2 --num_workers=0 --trackio.enable=false"
)
LEROBOTS_OWN_ACTION = """
import sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors
policy = ACTPolicy.from_pretrained(sys.argv[1])
before, after = make_pre_post_processors(policy.config, sys.argv[1])
frame = LeRobotDataset("local/droid", sys.argv[2], video_backend="pyav")[50]
print(*after(policy.select_action(before({name: frame[name] for name in policy.config.input_features})))[0].tolist())
"""


@pytest.fixture(scope="module")
def act(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lerobot") / "act"
    places = [f"--dataset.root={shared / 'samples/droid_lerobot_v3'}", f"--output_dir={folder}"]
    subprocess.run([BIN / "lerobot-train", *TRAINING.split(), *places], check=True)
    return folder


def replay(checkpoint, episode, folder):
    with connect(PolicyConfig(name="act", checkpoints=folder, python=BIN / "python"), folder / "log") as client:
        client.load(Checkpoint("act", "last", checkpoint, ""))
        return next(client.replay([episode]))


def test_actions_are_lerobots_own(act, droid, tmp_path):
    checkpoint = act / "checkpoints/last/pretrained_model"
    actions, latents = replay(checkpoint, episodes(droid)[0], tmp_path)
    theirs = subprocess.check_output([BIN / "python", "-c", LEROBOTS_OWN_ACTION, checkpoint, droid], text=True)
    np.testing.assert_allclose(actions[50], np.array(theirs.splitlines()[-1].split(), float), atol=1e-5)
    assert latents.shape == (len(actions), 64)


def test_a_checkpoint_that_lost_its_statistics_is_refused(act, droid, tmp_path):
    checkpoint = shutil.copytree(act / "checkpoints/last/pretrained_model", tmp_path / "checkpoint")
    (statistics,) = checkpoint.glob("policy_postprocessor*.safetensors")
    save_file({f"old.{name}": array for name, array in load_file(statistics).items()}, statistics)
    with pytest.raises(WorldEvalError, match="no normalisation statistics for action"):
        replay(checkpoint, episodes(droid)[0], tmp_path)


def test_droid_runs_to_a_report_that_is_not_trusted(cli, act, droid, tmp_path):
    config = {
        "data": [{"path": "droid", "task": "droid", "demonstrations": True}],
        "policies": [{"name": "act", "checkpoints": str(act), "python": str(BIN / "python")}],
        "train": {"steps": 20, "sketch_steps": 20},
        "judge": {"steps": 20},
        "score": {"features": None},
    }
    (tmp_path / "worldeval.yaml").write_text(yaml.safe_dump(config))
    done = cli("run", tmp_path / "worldeval.yaml", "--signal", "policy2vec")
    assert done.returncode == 0, done.stderr
    summary = read_json(tmp_path / "results/latest/summary.json")
    assert [(each["checkpoint"], each["trials"]) for each in summary["scores"]] == [("000002", 8), ("000004", 8)]
    assert summary["trust"]["verdict"] == "untrusted"
    assert "This ranking is untrusted" in (tmp_path / "results/latest/report.html").read_text()
