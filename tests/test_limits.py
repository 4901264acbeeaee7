"""Input that is too large, or that would run code or read other files."""

import json
import os
import pickle

import h5py
import numpy as np
import pytest
from PIL import Image
from recordings import episodes, write_aloha, write_lerobot

from worldeval import datasets, limits, video
from worldeval.config import Config, DataConfig, load
from worldeval.errors import WorldEvalError
from worldeval.policies.policy_loaders.arrays import unpickle

LEAST = "data: [{path: data}]\npolicies: [{name: act, checkpoints: run}]\n"
ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("#" * limits.CONFIG_BYTES, "too large"),
        (ALIASES, "over 100,000 values"),
        ("a: &a [*a]", "over 100,000 values"),
        ("a: " + "[" * 5000, "recursion"),
        ("clip: {height: 4096}", "clip.height.*2048"),
        ("clip: {frames: 4001}", "clip.frames.*1001"),
        ("name: !!python/object/apply:os.getpid []", "could not determine a constructor"),
    ],
    ids=range(7),
)
def test_a_config_past_a_limit_is_refused(tmp_path, more, cause):
    (tmp_path / "config.yaml").write_text(LEAST + more)
    with pytest.raises(WorldEvalError, match=cause):
        load(tmp_path / "config.yaml", Config)


def test_a_few_aliases_are_fine(tmp_path):
    policies = "policies: [&act {name: act, checkpoints: run}, {<<: *act, name: other}]"
    (tmp_path / "config.yaml").write_text("data: [{path: data}]\n" + policies)
    assert [each.name for each in load(tmp_path / "config.yaml", Config).policies] == ["act", "other"]


CAMERA = "observations/images/top"


@pytest.mark.parametrize(
    ("key", "declared", "cause"),
    [
        ("action", {"shape": (10**11, 2), "dtype": "f4"}, "limit is 500,000"),
        ("action", {"shape": (10, 10**10), "dtype": "f4"}, "limit is 4,096"),
        ("action", {"shape": (10, 10**10), "dtype": "u1"}, "limit is"),
        ("action", {"shape": (10, 10**6), "dtype": "u1"}, "limit is 4,096"),
        (CAMERA, {"shape": (10, 10**5, 10**5, 3), "dtype": "u1"}, "limit is 64,000,000"),
        ("language_raw", {"shape": (1,), "dtype": "S9", "external": [("notes.txt", 0, 9)]}, "another file"),
        (CAMERA, None, "another file"),
    ],
)
def test_a_small_file_that_declares_too_much_is_skipped_unread(tmp_path, key, declared, cause):
    for name in ("sound", "odd"):
        write_aloha(tmp_path / f"{name}.hdf5")
    with h5py.File(tmp_path / "odd.hdf5", "a") as file:
        del file[key]
        if declared:
            file.create_dataset(key, **declared)
        else:
            file[key] = h5py.ExternalLink("sound.hdf5", key)
    (skipped,) = datasets.read(DataConfig(path=tmp_path)).skipped
    assert skipped.name == "odd" and cause in skipped.reason


def test_an_episode_that_lasts_days_is_refused(tmp_path):
    write_aloha(tmp_path / "slow.hdf5", fps=1e-5)
    with pytest.raises(WorldEvalError, match="limit is 7,200 seconds"):
        episodes(tmp_path)


def test_frames_of_every_format_have_the_limit(tmp_path, monkeypatch):
    write_aloha(tmp_path / "jpeg/0.hdf5", form="strings")
    folders = tmp_path / "jpeg", *(write_lerobot(tmp_path / kind, "v3.0", kind=kind) for kind in ("video", "image"))
    monkeypatch.setattr(limits, "FRAME_PIXELS", 1000)
    for folder in folders:
        with pytest.raises(WorldEvalError, match=r"limit is 1,000|cannot be decoded"):
            datasets.read(DataConfig(path=folder)).frame(0, 0, None)


@pytest.mark.parametrize("field", ["{episode_index:9999999999d}", "{episode:{episode}}", "{episode.__class__}"])
def test_a_template_holds_only_names_and_small_widths(tmp_path, field):
    info = write_lerobot(tmp_path, "v2.1") / "meta/info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"data_path": field}))
    with pytest.raises(WorldEvalError, match="not like"):
        episodes(tmp_path)


def test_postscript_is_not_opened_as_a_picture(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "scene.jpg", "eps")
    with pytest.raises(OSError, match="cannot identify"):
        video.picture(tmp_path / "scene.jpg")


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_policys_pickled_statistics_give_arrays_and_run_nothing(tmp_path, protocol):
    file, statistics = tmp_path / "dataset_stats.pkl", {"low": np.arange(3.0), "scale": np.float32(2)}
    file.write_bytes(pickle.dumps(statistics, protocol))
    np.testing.assert_equal(unpickle(file), statistics)
    file.write_bytes(pickle.dumps(os.getpid, protocol))
    with pytest.raises(pickle.UnpicklingError, match="only arrays"):
        unpickle(file)
