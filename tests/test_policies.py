from pathlib import Path

import numpy as np
import pytest
from recordings import episodes, write_aloha

from worldeval.config import PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.policies import checkpoints
from worldeval.policies.client import connect
from worldeval.records import Checkpoint
from worldeval.store import Store


def replay(folder, name, **settings):
    write_aloha(folder / "episode_0.hdf5", count=10, policy_seed=100)
    write_aloha(folder / "episode_1.hdf5", count=5, policy_seed=200)
    config = PolicyConfig(name="echo", checkpoints=folder, loader="own:Echo", **settings)
    with connect(config, folder / "log") as client:
        client.load(Checkpoint("echo", name, Path(name), ""))
        return list(client.replay(episodes(folder)))


@pytest.mark.parametrize("batch_size", [1, 2, 16])
def test_a_policy_is_asked_once_a_horizon_with_that_steps_frame_and_noise(tmp_path, batch_size):
    (first, _), (second, _) = replay(tmp_path, "sound", batch_size=batch_size)
    assert np.array_equal(first, np.repeat([[0, 100], [40, 104], [80, 108]], 4, axis=0))
    assert np.array_equal(second, [[0, 200]] * 4)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raises", "out of memory"),
        ("dies", "stopped"),
        ("nan", "not finite"),
        ("short", "shape"),
        ("narrow", "width 1"),
    ],
)
def test_a_faulty_checkpoint_is_named_with_the_cause(tmp_path, fault, cause):
    with pytest.raises(WorldEvalError, match=f"echo/{fault}.*{cause}"):
        replay(tmp_path, fault)


def test_a_missing_interpreter_names_the_setting(tmp_path):
    with pytest.raises(WorldEvalError, match="`python`"):
        replay(tmp_path, "sound", python=tmp_path / "python")


def test_checkpoints_are_in_step_order_and_last_is_not_counted_twice(tmp_path):
    for name in ("1000", "900"):
        (tmp_path / "checkpoints" / name / "pretrained_model").mkdir(parents=True)
    (tmp_path / "checkpoints/last").symlink_to("1000")
    policy = PolicyConfig(name="act", checkpoints=tmp_path)
    found = checkpoints.find(policy, Store(tmp_path / "store"))
    assert [(each.name, each.path.name) for each in found] == [
        ("900", "pretrained_model"),
        ("1000", "pretrained_model"),
    ]
    assert checkpoints.reference(policy, found).name == "1000"
