import json
import os
import re
import subprocess
import sys
from importlib import metadata

import pytest
import torch
from diffusers import WanTransformer3DModel
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from worldeval.errors import WorldEvalError
from worldeval.models.bench import rollouts
from worldeval.models.bench.figures import measure, targets
from worldeval.models.bench.shapes import SHAPES, random_transformer
from worldeval.models.bench.text import render
from worldeval.presets import WAN_14B

NAMES = ["stock", "paper", "default"]


def lacking_on_a_bare_host():
    """The modules here that the five libraries do not bring with them."""
    needed, waiting = set(), ["torch", "diffusers", "transformers", "peft", "deepspeed"]
    while waiting:
        needed.add(name := waiting.pop())
        wanted = map(Requirement, metadata.requires(name) or ())
        waiting += {
            canonicalize_name(each.name) for each in wanted if not each.marker or each.marker.evaluate()
        } - needed
    owners = metadata.packages_distributions()
    return {module for module, names in owners.items() if not {*needed, "worldeval"} & {*map(canonicalize_name, names)}}


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    """From a run in whose every process only what a bare host has can be imported."""
    folder, lacking = tmp_path_factory.mktemp("bare"), lacking_on_a_bare_host() - sys.stdlib_module_names
    assert {"prefect", "mlflow", "dvc", "av"} <= lacking
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({sorted(lacking)}))")
    command = [sys.executable, "-m", "worldeval.models.bench", "--model=wan-tiny", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(folder)})
    assert not done.returncode, done.stderr
    return json.loads(done.stdout)


def test_a_bare_host_times_all_three_and_paper_draws_stocks_video(figures):
    assert list(figures["rollouts_per_hour"]) == NAMES
    for name in NAMES:
        rate = figures["rollouts_per_hour"][name]
        assert figures["checkpoints_per_night"][name] == pytest.approx(8 * rate / 200)
        assert figures["peak_memory_gb"][name] > 0 and figures["share_of_flop_floor"][name] > 0
    assert figures["closed_loop"]["seconds_per_clip"]["default"] > figures["seconds_per_rollout"]["default"]
    assert all(figures["training"]["seconds_per_sample"][name] > 0 for name in ("peft", "worldeval"))
    assert figures["difference"]["mean"] < 1 and figures["difference"]["other_noise"] > 5


def test_the_text_says_what_is_scaled_and_what_is_assumed(figures):
    text = render(figures, as_json=False)
    assert re.findall(r"(\w+) is scaled from 4 steps", text) == ["stock", "paper"]
    assert "steps are assumed to be 2" in text


@pytest.mark.parametrize(("seconds", "steps", "met"), [(3.9, 2, True), (4.1, 2, False), (3.9, 1, None)])
def test_the_h100s_target_is_judged_only_at_its_own_steps(figures, seconds, steps, met):
    changed = figures | {"seconds_per_rollout": {"default": seconds}, "assumed": {"default_steps": steps}}
    found = {each["figure"]: each["met"] for each in targets(changed, SHAPES["wan-14b"])}
    assert found["seconds_per_rollout.default"] is met


def test_scaling_adds_two_passes_for_each_step_that_was_not_run(monkeypatch):
    clock, transformer = [0], torch.nn.Identity()
    for module in ("rollouts", "meters"):
        monkeypatch.setattr(f"worldeval.models.bench.{module}.now", lambda: clock[0])

    def draw(seed):
        clock[0] += 7
        for _ in range(2 * 4):
            clock[0] += transformer(3)

    assert rollouts._timed(draw, transformer, 46, 0)[0] == 7 + 100 * 3


def test_the_14b_has_the_true_shape(shared):
    true = json.loads((shared / "wan_configs.json").read_text())[WAN_14B]["transformer"]
    with torch.device("meta"):
        built = random_transformer(SHAPES["wan-14b"]), WanTransformer3DModel.from_config(true["config"])
    ours, theirs = ({name: each.shape for name, each in model.named_parameters()} for model in built)
    assert ours == theirs and built[0].num_parameters() == true["parameters"]


@pytest.mark.parametrize(
    ("model", "steps", "cause"), [("wan", 1, "one of wan-mini"), ("wan-mini", 0, "at least 1"), ("wan-14b", 2, "a GPU")]
)
def test_what_cannot_be_timed_is_refused(monkeypatch, model, steps, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(WorldEvalError, match=cause):
        measure(model, steps)
