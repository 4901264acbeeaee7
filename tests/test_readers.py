"""What every format's reader owes, and the side table that any of them may have."""

import json
import pickle

import numpy as np
import pytest
from recordings import assert_frames, episodes, write_aloha, write_lerobot, write_robomimic, write_robotwin

from worldeval import datasets
from worldeval.config import DataConfig
from worldeval.errors import WorldEvalError

FORMATS = {
    "aloha raw": lambda root: write_aloha(root / "episode_0.hdf5"),
    "aloha padded": lambda root: write_aloha(root / "episode_0.hdf5", form="padded"),
    "aloha strings": lambda root: write_aloha(root / "episode_0.hdf5", form="strings"),
    "robotwin": write_robotwin,
    "robomimic": lambda root: write_robomimic(root / "image.hdf5"),
    "libero": lambda root: write_robomimic(root / "pick_demo.hdf5", libero=True),
    "lerobot_v2 .0": lambda root: write_lerobot(root, "v2.0"),
    "lerobot_v2 .1": lambda root: write_lerobot(root, "v2.1"),
    "lerobot_v2 pictures": lambda root: write_lerobot(root, "v2.1", kind="image"),
    "lerobot_v3": lambda root: write_lerobot(root, "v3.0"),
    "lerobot_v3 pictures": lambda root: write_lerobot(root, "v3.0", kind="image"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_frames_are_upright_rgb_and_right_at_every_episodes_borders(tmp_path, name):
    FORMATS[name](tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    dataset, first = datasets.read(DataConfig(path=tmp_path)), 0
    assert dataset.format == name.split()[0] and not dataset.skipped
    for episode in dataset.episodes:
        # As a worker on another GPU gets it.
        recording, last = pickle.loads(pickle.dumps(episode.recording)), episode.frames - 1
        images = recording.images(episode.cameras[0], [0, last, last])
        assert images.dtype == np.uint8 and episode.instruction == "pick"
        assert_frames(images, [first, first + last, first + last])
        assert recording.actions().shape == (episode.frames, episode.action_dim)
        assert len(recording.states()) == episode.frames and set(recording.files) <= before.keys()
        assert str(tmp_path) not in json.dumps(recording.part)
        first += episode.frames * name.startswith("lerobot")
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}


def labelled(root, table):
    for name in ("cup/episode_1", "cup/episode_2", "toy/episode_2"):
        write_aloha(root / f"{name}.hdf5", success=True)
    (root / "labels.csv").write_text(table)
    return episodes(root, labels=root / "labels.csv")


def test_a_side_table_wins_over_the_dataset_and_a_blank_says_nothing(tmp_path):
    found = labelled(tmp_path, "Episode;Success;Policy;Checkpoint\n001;No;act;500\ntoy/episode_2.hdf5;;act;900\n")
    assert [(each.success, each.checkpoint) for each in found] == [(False, "act/500"), (True, None), (True, "act/900")]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("episode,success\n2,yes", "2 episodes are called 2"),
        ("episode,success\n7,yes", "0 episodes are called 7"),
        ("episode,success\n1,yes\nepisode_1,no", "different labels"),
        ("episode,checkpoint\n1,500", "needs its policy"),
        ("episode,outcome\n1,yes", "one of the columns"),
    ],
)
def test_an_unclear_side_table_is_refused(tmp_path, table, cause):
    with pytest.raises(WorldEvalError, match=cause):
        labelled(tmp_path, table)
