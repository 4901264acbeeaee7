import h5py
import numpy as np
import pytest
from recordings import assert_frames, episodes, frames, write_aloha, write_robomimic, write_robotwin

from worldeval import datasets
from worldeval.config import ActionsConfig, DataConfig
from worldeval.errors import WorldEvalError


def test_a_broken_episode_is_skipped_and_named(tmp_path):
    for number in (10, 2):
        write_aloha(tmp_path / f"episode_{number}.hdf5")
    write_aloha(tmp_path / "episode_3.hdf5", offset=np.nan)
    (tmp_path / "episode_4.hdf5").write_bytes((tmp_path / "episode_2.hdf5").read_bytes()[:3000])
    dataset = datasets.read(DataConfig(path=tmp_path))
    assert [episode.name for episode in dataset.episodes] == ["episode_2", "episode_10"]
    assert [each.name for each in dataset.skipped] == ["episode_3", "episode_4"]
    assert "not finite" in dataset.skipped[0].reason and "truncated" in dataset.skipped[1].reason


def test_a_dataset_with_nothing_readable_is_refused_with_the_keys_found(tmp_path):
    write_aloha(path := tmp_path / "episode_0.hdf5")
    with h5py.File(path, "a") as file:
        file.move("action", "command")
    with pytest.raises(WorldEvalError, match=r"no readable episode.*action_keys.*command"):
        episodes(tmp_path)
    assert episodes(tmp_path, action_keys=["command"])[0].action_dim == 2


def test_robotwins_action_is_its_next_state(tmp_path):
    write_robotwin(tmp_path / "lift_pot/clean")
    (episode,) = episodes(tmp_path)
    actions, states = episode.recording.actions(), episode.recording.states()
    assert states[3].tolist() == [3] * 6 + [0] + [103] * 6 + [1] and np.array_equal(actions[:-1], states[1:])
    assert (episode.task, episode.cameras) == ("lift_pot", ("head_camera", "front_camera"))


def test_robomimics_demos_are_in_order_with_their_outcomes(tmp_path):
    write_robomimic(tmp_path / "image.hdf5")
    found = episodes(tmp_path / "image.hdf5")
    assert [(each.name, each.success) for each in found] == [("image/demo_2", True), ("image/demo_10", False)]
    assert (found[0].cameras, found[0].fps) == (("agentview_rgb",), 20)
    assert found[0].actions == ActionsConfig(space="end_effector", relative=True)


def test_colour_and_orientation_can_be_overridden(tmp_path):
    write_aloha(tmp_path / "episode_0.hdf5", form="padded")
    images = episodes(tmp_path, swap_red_blue=False, upside_down=True)[0].recording.images("top", [3])
    assert_frames(images[:, ::-1, :, ::-1], [3])


def test_a_black_camera_is_not_the_default(tmp_path):
    write_aloha(path := tmp_path / "episode_0.hdf5")
    with h5py.File(path, "a") as file:
        file["observations/images/aside"] = np.zeros_like(frames(10))
    dataset = datasets.read(DataConfig(path=tmp_path))
    assert dataset.episodes[0].cameras == ("top", "aside") and "aside is black" in dataset.notes[0]


def test_the_papers_listing_finds_moved_files_and_gives_instructions(tmp_path):
    for task in ("cup", "toy"):
        write_aloha(tmp_path / task / "episode_0.hdf5")
    rows = "/old/toy/episode_0.hdf5,episode_0.hdf5,take the toy\n/old/cup/episode_0.hdf5,episode_0.hdf5,\ngone.hdf5,,"
    (tmp_path / "metadata.csv").write_text(f"file_path,file_name,text\n{rows}")
    dataset = datasets.read(DataConfig(path=tmp_path))
    found = [(each.name, each.instruction) for each in dataset.episodes]
    assert found == [("toy/episode_0", "take the toy"), ("cup/episode_0", "pick")] and dataset.skipped[0].name == "gone"
