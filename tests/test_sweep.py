"""Which checkpoints of a folder get ranked."""

import shutil

import h5py
import numpy as np
import pytest
import yaml
from recordings import write_aloha
from safetensors.numpy import save_file

from worldeval import names
from worldeval.config import ActionsConfig, Config, PolicyConfig, load
from worldeval.datasets.meaning import Meaning
from worldeval.errors import WorldEvalError
from worldeval.policies import checkpoints
from worldeval.store import Store, read_arrays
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


def project(root, saved, *more_data, **policy):
    for number in range(6):
        write_aloha(root / f"data/episode_{number}.hdf5", form="padded", offset=number)
    for name in saved:
        (root / "run" / name).mkdir(parents=True)
        (root / "run" / name / "weights").write_text(name)
    policy = {"name": "own", "checkpoints": "run", "loader": "own:Steady"} | policy
    config = {"data": [{"path": "data"}, *more_data], "policies": [policy], "clip": {"frames": 5}, "mode": "replay"}
    (root / "worldeval.yaml").write_text(yaml.safe_dump(config))
    return Run(load(root / "worldeval.yaml", Config))


def test_damage_to_a_frame_that_only_the_policy_needs_is_skipped_in_the_next_run(tmp_path):
    run = project(tmp_path, ["a"])
    scene = ingest(run).scenes[0]
    with h5py.File(scene.recording.files[0], "a") as file:
        file["observations/images/top"][8] = 7
    with pytest.raises(WorldEvalError, match="Run again"):
        encode_signals(run, ingest(run))
    data = ingest(run)
    assert [each.name for each in data.skipped] == [scene.name] and encode_signals(run, data).scenes


def test_demonstrations_at_another_rate_do_not_cost_the_reference_its_rank(tmp_path):
    write_aloha(tmp_path / "slow/episode_0.hdf5", fps=10)
    run = project(tmp_path, ["a"], {"path": "slow", "use": "training", "demonstrations": True}, fps=50)
    assert not encode_signals(run, ingest(run)).refused


def test_mending_a_loader_beside_the_config_asks_the_policy_again(tmp_path):
    run, found = project(tmp_path, ["a"], loader="mine:Policy"), []
    for source in ("horizon = 4", "horizon = 2  # mended"):
        (tmp_path / "mine.py").write_text(f"import own\nclass Policy(own.Steady):\n    {source}")
        ((path, *_),) = encode_signals(run, ingest(run)).scenes.values()
        found.append(read_arrays(path)["action"])
    assert not np.array_equal(*found)


def test_a_fault_costs_only_its_own_checkpoint(tmp_path):
    run = project(tmp_path, ["a", "degrees", "dies", "e", "hangs", "raises", "z"], timeout_seconds=5)
    signals = encode_signals(run, ingest(run))
    assert [each.name for each in signals.scenes] == ["a", "e", "z"]
    assert [each.name for each in signals.refused] == ["own/degrees", "own/dies", "own/hangs", "own/raises"]
    assert "its units" in signals.refused[0].reason and "out of memory" in signals.refused[3].reason
    assert [(each.checkpoint, each.kind) for each in signals.unsafe] == [("own/degrees", "unlike_data")]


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
        (np.full(RECORDED.shape, 3e38, np.float32), "its units"),
    ],
)
def test_actions_of_another_kind_are_refused_and_merely_bad_ones_are_not(given, cause):
    objection = Meaning.of(ActionsConfig(), [], RECORDED).objection(given, RECORDED)
    assert cause in objection if cause else objection is None


def test_noise_on_idle_joints_is_no_reason_to_refuse():
    recorded, given = (np.hstack([RECORDED, np.tile(idle, (len(RECORDED), 3))]) for idle in ([0, 1e-3], [2e-3, 0]))
    assert Meaning.of(ActionsConfig(), [], recorded).objection(given, recorded) is None


def test_a_runs_other_folders_are_not_checkpoints(run):
    (run / "logs").mkdir()
    (run / "logs/events").touch()
    assert swept(run) == (["step_900", "step_1000"], [])
    for folder in run.glob("step_*"):
        (folder / "pretrained_model/model.safetensors").rename(folder.with_suffix(".safetensors"))
        shutil.rmtree(folder)
    assert swept(run) == (["step_900", "step_1000"], [])


@pytest.mark.parametrize(
    ("run", "steps"),
    [
        (["000500", "001000", "last"], [500, 1000, 1001]),
        (["pi0_v2_500_loss0.31", "pi0_v2_900_loss0.12"], [500, 900]),
        (["epoch=3-step=1200", "epoch=4-step=1600"], [1200, 1600]),
        (["500", "500-champion", "900"], [500, 501, 900]),
        (["first", "second"], [0, 1]),
    ],
)
def test_a_checkpoints_training_step_is_read_from_its_name(run, steps):
    assert names.steps(run) == steps


@pytest.mark.parametrize(
    ("pattern", "fits"),
    [("500", True), (" ACT/000500 ", True), ("act/*", True), ("*500", True), ("50", False), ("pi0/500", False)],
)
def test_a_checkpoint_is_selected_by_its_name_its_label_or_a_pattern(pattern, fits):
    assert names.fits("act/000500", pattern) == fits


def test_weights_that_are_replaced_after_they_were_hashed_are_refused(tmp_path):
    run = project(tmp_path, ["a", "b"])
    data = ingest(run)
    (tmp_path / "run/a/weights").write_text("other")
    assert [(each.name, each.reason) for each in encode_signals(run, data).refused] == [
        ("own/a", "its files changed during the run")
    ]
