"""Closed loop from end to end, on a small bussing table. benchmarks/ measures how well it ranks."""

import csv
import shutil

import lacking
import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from safetensors.torch import save_file

from worldeval import video
from worldeval.flows.evaluate import evaluate
from worldeval.models.sampler import Sampler
from worldeval.store import read_arrays, read_json
from worldeval.testbed.bussing import project, record, table
from worldeval.testbed.bussing.policies import Network

LOGGED = """
import numpy as np
from worldeval.testbed.bussing import policies

class Policy(policies.Policy):
    def __init__(self, checkpoint):
        super().__init__(checkpoint)
        self.name = checkpoint.name
        print("loaded", self.name, flush=True)

    def act(self, images, states, instructions, seeds):
        np.savez("shown.npz", states=states, **images)
        return super().act(images, states, instructions, seeds)
"""
FAULTY = """
from worldeval.testbed.bussing import policies

class Policy(policies.Policy):
    def __init__(self, checkpoint):
        super().__init__(checkpoint)
        self.name, self.lone = checkpoint.name, 0

    def act(self, images, states, instructions, seeds):
        actions, latents = super().act(images, states, instructions, seeds)
        self.lone += len(seeds) == 1  # only the loop asks of one scene so often
        return actions * (float("nan") if self.name == "4" and self.lone > 3 else 1), latents
"""


def save_untrained(folder, seed):
    torch.manual_seed(seed)
    folder.mkdir(parents=True)
    save_file(Network().state_dict(), folder / "model.safetensors")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("closed_loop")
    (root / "testbed.json").write_text('{"seed": 0, "closed_loop": true}')
    for run in project.RUNS:
        for step in range(6):
            save_untrained(root / f"checkpoints/{run}/{step}", step)
    config = project.build(root, 0, {"scenes": 2, "demonstrations": 3, "attempts": 8}, pool=1)
    (root / "logged.py").write_text(LOGGED)
    short = {
        "policies": [{"name": "naive", "checkpoints": "checkpoints/naive", "loader": "logged:Policy"}],
        "train": {"steps": 60, "sketch_steps": 30},
        "generate": {"steps": 1},
        "judge": {"steps": 5},
        "score": {"real_results": "real.csv", "features": "own:Colours"},
    }
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | short))
    return root


def changed(root, **settings):
    (root / "changed.yaml").write_text(yaml.safe_dump(yaml.safe_load((root / "worldeval.yaml").read_text()) | settings))
    return root / "changed.yaml"


def run(root, **settings):
    results = evaluate.fn(changed(root, **settings))
    rows = list(csv.DictReader((results / "rollouts.csv").read_text().splitlines()))
    return read_json(results / "summary.json"), [row | {"video": results / row["video"]} for row in rows]


@pytest.fixture(scope="module")
def first(root):
    return (*run(root), dict(np.load(root / "shown.npz")))


def test_the_policy_acts_on_the_generated_frames_of_both_cameras_to_the_tasks_horizon(first):
    summary, rows, shown = first
    assert (summary["mode"], summary["horizon_seconds"]) == ("closed_loop", {table.TASK: 4.8})
    assert "Mode: closed loop" in (rows[0]["video"].parents[1] / "report.html").read_text()
    assert all(0 <= float(row["credit"]) <= 1 for row in rows if row["verdict"] != "unscored")
    drawn = np.stack([video.read(row["video"]) for row in rows[-2:]]).astype(int)
    assert drawn.shape == (2, 25, 64, 128, 3)
    last_query = np.concatenate([shown[camera] for camera in table.CAMERAS], axis=2)
    assert np.abs(drawn - last_query[:, None]).mean((0, 2, 3, 4)).argmin() == 20


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"horizon_seconds": {table.TASK: 4.8}}, None),
        ({"horizon_seconds": {table.TASK: 4}}, "videos"),
        ({"clip": {"cameras": list(table.CAMERAS)}}, None),
        ({"clip": {"cameras": list(table.CAMERAS[::-1])}}, "clips"),
    ],
)
def test_the_horizon_and_the_cameras_change_the_keys_of_what_they_change(first, root, settings, kind):
    lack = lacking.first_entry(changed(root, **settings))
    assert (lack and lack.parts[-3]) == kind


def test_the_sketcher_of_a_chain_learns_the_arms(first, root):
    (sketcher,) = root.glob(".worldeval/store/adapters/*/*/sketcher.safetensors")
    assert read_arrays(sketcher)["links.bases"].shape == (4, 2)


def test_clips_that_start_within_an_episode_are_given_a_flawed_frame(first, root):
    clips = [each for each in map(read_arrays, root.glob(".worldeval/store/clips/*/*")) if "frames" in each]
    flaws = [np.abs(each["frame"].astype(int) - each["frames"][0]).mean() for each in clips]
    assert len(clips) > 5 * 17 and flaws.count(0) == 17 and max(flaws) < 12  # there are 17 episodes


def test_a_new_checkpoint_and_the_world_model_are_each_loaded_once(first, root, monkeypatch):
    save_untrained(root / "checkpoints/naive/3b", 9)
    (log := root / ".worldeval/logs/naive.log").unlink()
    loads, load = [], Sampler.__init__
    monkeypatch.setattr(Sampler, "__init__", lambda *arguments: loads.append(load(*arguments)))
    summary, _ = run(root, generate={"steps": 1, "batch_size": 1})
    shutil.rmtree(root / "checkpoints/naive/3b")
    assert summary["work"]["generate"] == {"computed": 2, "cached": 12} and not summary["work"]["train"]["computed"]
    assert log.read_text().count("loaded") == len(loads) == 1


def test_replay_and_latents_share_the_adapter_and_draw_videos_of_their_own(first, root):
    same_clips = {"cameras": table.CAMERAS, "frames": 5, "seconds_per_frame": 0.2}
    for settings in ({"mode": "replay", "clip": same_clips}, {"signal": "policy2vec"}):
        summary, rows = run(root, **settings)
        assert summary["adapter"] == first[0]["adapter"] and summary["mode"] == settings.get("mode", "closed_loop")
        assert summary["work"]["generate"]["cached"] == 0 and video.timing(rows[0]["video"]) == (25, 5)


def test_photographs_of_a_new_table_are_evaluated_for_as_long_as_is_asked(first, root):
    (root / "room").mkdir()
    for camera, view in record.starts("room", 1, 0)[0].tables[0].views().items():
        Image.fromarray(view).resize((640, 640)).save(root / f"room/{camera}.jpg")
    row = f"{table.TASK},{table.INSTRUCTION},0.12 0.5 0 0.88 0.5 0,cam_high.jpg,cam_side.jpg"
    (root / "room/scenes.csv").write_text(f"task,instruction,state,cam_high,cam_side\n{row}\n")
    data = [{"path": "room"}, *yaml.safe_load((root / "worldeval.yaml").read_text())["data"][1:]]
    summary, rows = run(root, data=data, horizon_seconds={table.TASK: 2}, score={"features": "own:Colours"})
    assert summary["adapter"] == first[0]["adapter"] and len(rows) == 6
    assert {(row["scene"], video.timing(row["video"])[0]) for row in rows} == {("room/cam_high", 11)}


def test_an_overdriven_world_model_decays_and_is_not_believed(first, root):
    summary, rows = run(
        root, generate={"steps": 1, "guidance": 400, "negative_prompt": "place the cup", "calibrate": False}
    )
    decayed = [row for row in rows if row["reason"].startswith("The picture decayed")]
    assert len(decayed) == sum(each["decayed"] for each in summary["scores"]) > len(rows) / 2
    assert {row["verdict"] for row in decayed} == {"unscored"}
    assert any("decayed" in reason for reason in summary["trust"]["reasons"])
    assert {each["cause"] for each in summary["safety"] if each["kind"] == "collapsed_video"} == {"world_model"}


def test_two_workers_draw_what_one_does_and_a_fault_in_one_costs_only_its_checkpoint(first, root):
    (root / "faulty.py").write_text(FAULTY)
    policies = [{"name": "naive", "checkpoints": "checkpoints/naive", "loader": "faulty:Policy"}]
    summary, rows = run(root, policies=policies, generate={"steps": 1, "workers": 2, "batch_size": 1}, adapter="pinned")
    assert summary["work"]["generate"]["cached"] == 0 and summary["cost"]["model_seconds"] > 0
    assert [each["checkpoint"] for each in summary["not_ranked"]] == ["naive/4"]
    assert ("naive/4", "not_finite") in {(each["checkpoint"], each["kind"]) for each in summary["safety"]}
    for ours, alone in zip(rows, (row for row in first[1] if row["checkpoint"] != "4"), strict=True):
        assert ours["verdict"] == alone["verdict"]
        assert np.abs(video.read(ours["video"]).astype(int) - video.read(alone["video"])).mean() < 1
