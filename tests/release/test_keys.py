"""Each setting, changed alone in a finished project, and the first kind of entry that the store then lacks."""

import shutil
import sys
from typing import get_args

import h5py
import lacking
import pytest
import small
import trusted
import yaml
from dvc.repo import Repo
from judge_stand_in import StandIn
from repository import commit, git

from worldeval.config import Config, Section
from worldeval.flows.evaluate import evaluate
from worldeval.models.weights import MINI
from worldeval.store import read_json

CHANGES = {
    None: {
        "root": ".",
        "name": "lab",
        "preset": "mini",
        "adapter": "pinned",
        "mode": "replay",
        "scenes_per_task": 30,
        "data.path": "copy",
        "data.use": "both",
        "data.reader": "hdf5",
        "data.task": "strike_block",
        "data.instruction": "for episodes that have none",
        "data.demonstrations": True,
        "data.labels": "labels.csv",
        "policies.name": "renamed",
        "policies.checkpoints": "moved",
        "policies.kept": {"300": "moved/200"},
        "policies.python": sys.executable,
        "policies.reference": "100",
        "policies.batch_size": 3,
        "policies.timeout_seconds": 99,
        "model.weights": str(MINI),
        "model.compile": False,
        "train.ranks": 2,
        "train.zero_stage": 3,
        "train.micro_batch_size": 1,
        "train.gradient_checkpointing": True,
        "train.save_every": 7,
        "generate.calibrate": False,
        "generate.batch_size": 5,
        "generate.workers": 1,
        "judge.concurrency": 2,
        "judge.attempts": 2,
        "judge.retry_seconds": 1,
        "judge.timeout_seconds": 9,
        "judge.key_variable": "PATH",
        "score.real_results": "real.csv",
        "score.inception_folder": ".",
        "select.checkpoints": ["200"],
        "select.tasks": ["strike_block"],
        "nightly.champion": "100",
        "nightly.margin": 0.2,
        "nightly.stop_early": False,
    },
    "signals": {
        "data.reader": "worldeval.datasets.layouts:Hdf5Reader",  # as a class of one's own, whose code counts
        "data.fps": 7,
        "data.cameras": {"other": "absent"},
        "data.swap_red_blue": False,
        "data.upside_down": True,
        "data.action_keys": ["observations/qpos"],
        "data.state_keys": ["action"],
        "data.actions": {"space": "joint"},
        "policies.loader": "own:Steady",
        "policies.options": {"api_key": "other"},
        "policies.cameras": {"other": "absent"},
        "policies.orientation": "mirrored",
        "policies.actions": {"relative": False},
        "policies.fps": 10,
        "clip.frames": 9,
        "clip.seconds_per_frame": 0.1,
    },
    "clips": {"clip.height": 48, "clip.width": 48, "model.precision": "bf16"},
    "texts": {"generate.negative_prompt": "blurred"},
    "adapters": {
        "seed": 1,
        "train.signals": ["action", "onehot"],
        "train.wiring": "text",
        "train.sketch_steps": 5,
        "train.signal_dropout": 0.5,
        "train.rank": 2,
        "train.lora_alpha": 2,
        "train.steps": 3,
        "train.batch_size": 4,
        "train.learning_rate": 0.1,
        "train.decay": False,
        "train.shift": 2,
        "train.bell_weighting": True,
    },
    "videos": {"signal": "none", "generate.shift": 2},
    "calibrations": {"generate.steps": 4, "generate.guidance": 2, "generate.lora": "real.csv", "generate.fp8": True},
    "verdicts": {
        "judge.name": "own:Yes",
        "judge.model": "other",
        "judge.base_url": "/other",
        "judge.votes": 3,
        "judge.frames": 4,
        "judge.tasks": {"strike_block": {"question": "Is it yellow?"}},
        "judge.steps": 5,
    },
    "distances": {"score.features": "resnet18", "select.rollouts": 3, "select.stopped": {"act/100": 2}},
}
CHANGES[None] |= {"train.launcher": ["srun"], "score.proxies": {"other": "real.csv"}, "generate.ray": "auto"}
CHANGES["signals"] |= {"clip.per_episode": 3}
CHANGES["adapters"] |= {"train.epochs": 2}
# These have tests of their own, here or in test_closed_loop.py.
APART = {"require", "data.revision", "clip.cameras", "horizon_seconds"}
# What a setting needs beside it, to be valid or to have a say.
BESIDE = {
    "train.launcher": {"train.ranks": 2},
    "score.proxies": {"score.real_results": "real.csv"},
    "model.weights": {"preset": "mini"},
    "clip.per_episode": {"clip.seconds_per_frame": 0.1},
    "train.epochs": {"train.steps": None},
}


def first_lack(root, changes):
    settings = yaml.safe_load(yaml.safe_dump(small.SETTINGS))
    for name, value in changes.items():
        section, _, inner = name.rpartition(".")
        found = settings.setdefault(section, {}) if section else settings
        (found[-1] if isinstance(found, list) else found)[inner] = value
    (root / "changed.yaml").write_text(yaml.safe_dump(settings))
    return lacking.first_entry(root / "changed.yaml")


@pytest.fixture(scope="module")
def lab(finished, tmp_path_factory):
    """With the verdicts of a remote judge too."""
    root = small.copy(finished, tmp_path_factory.mktemp("keys"))
    shutil.copytree(root / "rollouts", root / "copy")
    shutil.copytree(root / "run", root / "moved")
    (root / "labels.csv").write_text("episode,task\nepisode_0,strike_block\n")
    (root / "real.csv").write_text("task,policy,checkpoint,success_rate\nstrike_block,act,100,0\n")
    with StandIn() as service:
        judge = {"name": "openai", "base_url": service.url, "model": "current"}
        evaluate.fn(trusted.change(root, judge=judge), until="check")
        yield root, {f"judge.{name}": value for name, value in judge.items()}
        service.shutdown()


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for kind, own in CHANGES.items() for name in own])
def test_a_setting_changes_the_key_of_what_it_changes_and_no_earlier_one(lab, name, kind):
    (root, remote), value = lab, CHANGES[kind][name]
    beside = remote if name.startswith("judge.") and name != "judge.steps" else BESIDE.get(name, {})
    lack = first_lack(root, beside | {name: beside[name] + value if name == "judge.base_url" else value})
    assert (lack and lack.parts[-3]) == kind
    assert not (kind and beside) or lack != first_lack(root, beside)


def test_epochs_change_no_key_where_steps_win(lab):
    assert first_lack(lab[0], {"train.epochs": 2}) is None


def test_a_required_hash_changes_no_key(lab):
    known = read_json(lab[0] / "results/latest/summary.json")["checkpoints"][0]
    assert first_lack(lab[0], {"require": {known["checkpoint"]: known["digest"]}}) is None


def test_a_revision_changes_keys_only_if_its_files_differ(finished, tmp_path):
    root = small.copy(finished, tmp_path)
    shutil.rmtree(root / ".dvc")
    git(root, "init", "-q")
    with Repo.init(str(root)) as repo:
        for tag in ("same", "other"):
            repo.add(str(root / "rollouts"), relink=False)
            commit(root, tag, "rollouts.dvc")
            with h5py.File(min(root.glob("rollouts/*/*.hdf5")), "a") as episode:
                episode["action"][0] += 0.01
    assert first_lack(root, {"data.revision": "same"}) is None
    assert first_lack(root, {"data.revision": "other"}).parts[-3] == "versions"
    evaluate.fn(root / "changed.yaml", until="ingest")
    assert lacking.first_entry(root / "changed.yaml").parts[-3] == "signals"


def test_no_setting_is_left_out():
    names = set()
    for name, field in Config.model_fields.items():
        section = next(
            (each for each in (field.annotation, *get_args(field.annotation)) if each in Section.__subclasses__()), None
        )
        names |= {f"{name}.{inner}" for inner in section.model_fields} if section else {name}
    assert names == APART.union(*CHANGES.values())
