"""LeRobot's own checkpoints on real footage. `make test-lerobot` builds its environment."""

import csv
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from recordings import episodes
from safetensors.numpy import load_file, save_file

from worldeval import video
from worldeval.config import PolicyConfig
from worldeval.errors import CheckpointError
from worldeval.policies.client import connect
from worldeval.records import Checkpoint
from worldeval.store import read_json

BIN = Path(__file__).parents[1] / ".venv-lerobot/bin"
pytestmark = pytest.mark.skipif(not BIN.exists(), reason="LeRobot is not installed; `make test-lerobot` installs it")

TRAINING = (
    "--dataset.repo_id=local/droid --dataset.video_backend=pyav --policy.device=cpu --policy.push_to_hub=false "
    "--policy.pretrained_backbone_weights=null --policy.n_action_steps=50 --batch_size=2 --steps=2 --save_freq=1 "
    "--num_workers=0 --trackio.enable=false"
)
SIZES = {
    "act": "--policy.dim_model=64 --policy.dim_feedforward=128 --policy.n_heads=4 --policy.chunk_size=60",
    "diffusion": "--policy.down_dims=[16,32] --policy.horizon=64 --policy.num_inference_steps=3",
}
SHORT = "\ntrain: {steps: 20, sketch_steps: 20}\ngenerate: {steps: 1}\nscore: {features: null}\n"


def tiny(*arguments):
    subprocess.run([BIN / "python", Path(__file__).with_name("tiny_lerobot.py"), *arguments], check=True)


def trained(kind, shared, folder):
    places = [
        f"--dataset.root={shared / 'samples/droid_lerobot_v3'}",
        f"--output_dir={folder}",
        f"--policy.type={kind}",
    ]
    subprocess.run([BIN / "lerobot-train", *TRAINING.split(), *SIZES[kind].split(), *places], check=True)
    return folder / "checkpoints/last/pretrained_model"


@pytest.fixture(scope="module")
def act(shared, tmp_path_factory):
    return trained("act", shared, tmp_path_factory.mktemp("lerobot") / "act")


def replay(checkpoint, dataset, root, loader="lerobot"):
    config = PolicyConfig(name="policy", checkpoints=root, loader=loader, python=BIN / "python")
    with connect(config, SimpleNamespace(root=root, state=root)) as client:
        client.load(Checkpoint("policy", "last", checkpoint, ""))
        return next(client.replay(episodes(dataset)[:1]))


def assert_lerobots_own(checkpoint, dataset, root, loader="lerobot"):
    actions, latents = replay(checkpoint, dataset, root, loader)
    tiny("-", dataset, checkpoint)
    theirs = np.load(checkpoint.parent / "answer.npz")
    np.testing.assert_allclose(actions[50:60], theirs["actions"], atol=1e-4)
    np.testing.assert_allclose(latents[50:60], theirs["latents"], atol=1e-4)


def test_act_gives_lerobots_own_actions_and_latents(act, droid, tmp_path):
    assert_lerobots_own(shutil.copytree(act, tmp_path / "checkpoint"), droid, tmp_path)


def test_diffusion_gives_lerobots_own_actions_and_latents(shared, droid, tmp_path):
    assert_lerobots_own(trained("diffusion", shared, tmp_path / "diffusion"), droid, tmp_path)


@pytest.mark.parametrize("kind", ["pi0", "pi05", "smolvla"])
def test_the_large_policies_give_lerobots_own_at_a_tiny_size(droid, tmp_path, kind):
    tiny(kind, droid, checkpoint := tmp_path / "checkpoint")
    assert_lerobots_own(checkpoint, droid, tmp_path, "tiny_lerobot:Policy")
    if kind == "pi0":  # whose own loader would go on with random weights
        weights = load_file(checkpoint / "model.safetensors")
        del weights["model.action_out_proj.weight"]
        save_file(weights, checkpoint / "model.safetensors")
        with pytest.raises(CheckpointError, match="action_out_proj"):
            replay(checkpoint, droid, tmp_path, "tiny_lerobot:Policy")


def test_a_checkpoint_that_lost_its_statistics_is_refused(act, droid, tmp_path):
    checkpoint = shutil.copytree(act, tmp_path / "checkpoint")
    (statistics,) = checkpoint.glob("policy_postprocessor*.safetensors")
    save_file({f"old.{name}": array for name, array in load_file(statistics).items()}, statistics)
    with pytest.raises(CheckpointError, match="no normalisation statistics for action"):
        replay(checkpoint, droid, tmp_path)


def first_day(cli, root, dataset, checkpoints):
    """init, doctor and run, with shorter training."""
    config = root / "worldeval.yaml"
    cli("init", root, "--data", dataset, "--checkpoints", checkpoints, "--python", BIN / "python", check=True)
    config.write_text(config.read_text().replace("classifier  #", "classifier\n  steps: 20  #") + SHORT)
    for command in ("doctor", "run"):
        done = cli(command, config)
        assert done.returncode == 0, done.stdout + done.stderr
    assert "This run is untrusted" in (root / "results/latest/report.html").read_text()
    return read_json(root / "results/latest/summary.json")


def test_droid_runs_closed_loop_on_three_cameras_from_init_to_a_report(cli, act, droid, tmp_path):
    summary = first_day(cli, tmp_path, droid, act.parents[2])
    found = [(each["checkpoint"], each["trials"], each["unscored"] - each["decayed"]) for each in summary["scores"]]
    assert found == [("000001", 8, 0), ("000002", 8, 0)]
    assert (summary["mode"], summary["cameras"]) == ("closed_loop", ["exterior_1", "exterior_2", "wrist"])
    first = next(csv.DictReader((tmp_path / "results/latest/rollouts.csv").read_text().splitlines()))
    frames, _, width, _ = video.read(tmp_path / "results/latest" / first["video"]).shape
    assert frames > 2 * 13 and width == 3 * 64
    (adapter,) = tmp_path.glob(".worldeval/store/adapters/*/*/adapter.json")
    actions = read_json(adapter)["actions"]
    assert actions["declared"]["names"][-1] == "gripper" and actions["rates"] == [5] and len(actions["low"]) == 7


def test_gr00t_runs_from_init_though_it_has_no_labels(cli, shared, tmp_path):
    tiny("act", dataset := shared / "samples/gr00t_lerobot_v2", tmp_path / "act/000001")
    summary = first_day(cli, tmp_path / "project", dataset, tmp_path / "act")
    assert [(each["trials"], each["unscored"]) for each in summary["scores"]] == [(1, 1)]
