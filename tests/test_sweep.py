"""Which checkpoints of a folder get ranked."""

import shutil

import numpy as np
import pytest
import yaml
from recordings import write_aloha
from safetensors.numpy import save_file

from worldeval.config import ActionsConfig, Config, PolicyConfig, load
from worldeval.datasets.meaning import Meaning
from worldeval.policies import checkpoints
from worldeval.store import Store
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import Run
from worldeval.tasks.signals import encode_signals


@pytest.fixture
def run(tmp_path):
    for step in (1000, 900):
        (folder := tmp_path / f"checkpoints/step_{step}/pretrained_model").mkdir(parents=True)
        save_file({"weight": np.full(9, step)}, folder / "model.safetensors")
        (folder / "config.json").write_text("{}")
    return tmp_path / "checkpoints"


def swept(run):
    found, waiting = checkpoints.sweep([PolicyConfig(name="act", checkpoints=run.parent)], Store(run.parent / ".store"))
    return [each.name for each in found], [each.name for each in waiting]


@pytest.mark.parametrize("copy", [shutil.copytree, lambda target, link: link.symlink_to(target.name)])
def test_checkpoints_are_in_step_order_and_last_is_not_counted_twice(run, copy):
    copy(run / "step_1000", run / "last")
    assert swept(run) == (["step_900", "step_1000"], [])


@pytest.mark.parametrize(
    "interrupt",
    [
        lambda weights: weights.unlink(),
        lambda weights: weights.write_bytes(weights.read_bytes()[:-8]),
        lambda weights: weights.with_name("optimizer.tmp").touch(),
    ],
)
def test_a_checkpoint_that_is_being_written_is_left_for_later(run, interrupt):
    interrupt(run / "step_1000/pretrained_model/model.safetensors")
    assert swept(run) == (["step_900"], ["act/step_1000"])


def test_a_fault_costs_only_its_own_checkpoint(tmp_path):
    for number in range(6):
        write_aloha(tmp_path / f"data/episode_{number}.hdf5", offset=number)
    for name in ("a", "degrees", "dies", "e", "hangs", "raises", "z"):
        (tmp_path / "run" / name).mkdir(parents=True)
        (tmp_path / "run" / name / "weights").write_text(name)
    policy = {"name": "own", "checkpoints": "run", "loader": "own:Steady", "timeout_seconds": 5}
    (tmp_path / "worldeval.yaml").write_text(yaml.safe_dump({"data": [{"path": "data"}], "policies": [policy]}))
    run = Run(load(tmp_path / "worldeval.yaml", Config))
    signals = encode_signals(run, ingest(run))
    assert [each.name for each in signals.scenes] == ["a", "e", "z"]
    assert [each.name for each in signals.refused] == ["own/degrees", "own/dies", "own/hangs", "own/raises"]
    assert "its units" in signals.refused[0].reason and "out of memory" in signals.refused[3].reason


RECORDED = np.cumsum(np.random.default_rng(0).normal(0, 0.03, (8, 50, 4)), axis=1).reshape(-1, 4)
RECORDED += np.array([0.3, 0.3, -0.2, 0.3])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (RECORDED + np.random.default_rng(1).normal(0, 0.2, RECORDED.shape), None),
        (np.broadcast_to(RECORDED.mean(0), RECORDED.shape), None),
        (RECORDED[::-1], None),
        (RECORDED[:, [1, 0, 2, 3]], "another order"),
        (np.diff(RECORDED, axis=0, prepend=0), "look relative"),
        (np.degrees(RECORDED), "its units"),
    ],
)
def test_actions_of_another_kind_are_refused_and_merely_bad_ones_are_not(given, cause):
    objection = Meaning.of(ActionsConfig(), [], RECORDED).objection(given, RECORDED)
    assert cause in objection if cause else objection is None
