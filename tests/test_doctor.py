import json

import pytest
import torch
import yaml
from diffusers import WanTransformer3DModel
from recordings import write_aloha

from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.lab.doctor import Doctor
from worldeval.lab.init import init
from worldeval.models.flops import pass_flops
from worldeval.presets import WAN_14B
from worldeval.stats.thresholds import FAILURES

POLICY = {"name": "own", "checkpoints": "run", "loader": "own:Steady"}


@pytest.fixture
def root(tmp_path):
    for number in range(12):
        write_aloha(tmp_path / f"data/episode_{number}.hdf5", offset=number / 9, success=number % 2)
    for name in ("run/100", "other/narrow"):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "weights").touch()
    return tmp_path


def configured(root, **settings):
    (root / "worldeval.yaml").write_text(yaml.safe_dump({"data": [{"path": "data"}], "policies": [POLICY]} | settings))
    return root / "worldeval.yaml"


def faults(root, **settings):
    findings = Doctor(load(configured(root, **settings), Config)).findings()
    return {each.check: each.detail for each in findings if not each.sound}


def test_a_sound_project_passes_and_is_left_as_it_was(cli, root):
    config, before = configured(root), {*root.iterdir(), root / ".worldeval"}
    findings = json.loads(cli("doctor", config, "--json", check=True).stdout)
    assert [each["check"] for each in findings] == [
        "data",
        "failures",
        "policy own",
        "weights",
        "gpu",
        "disk",
        "cost",
        "judge",
    ]
    assert "may not be trusted" in findings[1]["detail"] and f"{FAILURES} more of" in findings[1]["detail"]
    # Four scenes of nine steps, in chunks of four.
    assert "Closed loop, which a run uses: policy queries 12; clips 12 of 5 x 64 x 64" in findings[6]["detail"]
    assert "Replay: policy queries 12; clips 4 of 13 x 64 x 64" in findings[6]["detail"]
    assert set(root.iterdir()) == before


@pytest.mark.parametrize(
    ("settings", "check", "cause"),
    [
        ({"clip": {"cameras": ["cam_high"]}}, "data", "cam_high, and data/episode"),
        ({"policies": [POLICY | {"cameras": {"top": "wrist"}}]}, "policy own", "needs the camera wrist"),
        ({"policies": [POLICY | {"checkpoints": "other"}]}, "policy own", "width 1, and the data's 2"),
        ({"policies": [POLICY | {"python": "absent"}]}, "policy own", "Fix its `python`"),
        ({"horizon_seconds": {"pock": 1}}, "data", "names 'pock'"),
        ({"judge": {"name": "gemini"}}, "judge", "GEMINI_API_KEY"),
        ({"model": {"weights": "./no/such/folder"}}, "weights", "not a folder"),
        ({"clip": {"per_episode": 10**10}}, "disk", "Free some"),
    ],
)
def test_a_fault_is_found_and_named(root, settings, check, cause):
    assert cause in faults(root, **settings)[check]


@pytest.mark.parametrize("name", ["gemini", "openai"])
def test_a_dead_model_name_is_found(root, service, name):
    judge = {"name": name, "base_url": service.url}
    assert not faults(root, judge=judge | {"model": "current"})
    assert "judge." in faults(root, judge=judge | {"model": "retired"})["judge"]


def test_the_cost_of_a_pass_is_the_published_one_at_14b(shared):
    shape = json.loads((shared / "wan_configs.json").read_text())[WAN_14B]["transformer"]
    with torch.device("meta"):
        shape = WanTransformer3DModel.from_config(shape).config
    assert pass_flops(shape, 18_900) == pytest.approx(760e12, rel=0.02)


def test_init_chooses_replay_where_closed_loop_could_not_supply_the_state(root, shared):
    for name, mode in (("droid_lerobot_v3", None), ("gr00t_lerobot_v2", "replay")):
        assert load(init(root / name, [shared / "samples" / name], [root / "run"], None), Config).mode == mode


def test_init_keeps_odd_names_as_text_and_overwrites_nothing(root):
    data = (root / "data").rename(root / 'cups: "new" #2 é')
    config = load(init(root, [data], [root / "run"], None), Config)
    assert (config.data[0].path, config.judge.name, config.policies[0].loader) == (data, "classifier", "torch")
    with pytest.raises(WorldEvalError, match="exists already"):
        init(root, [data], [root / "run"], None)
