from dataclasses import replace

import numpy as np
import pytest
from recordings import episodes, write_aloha

from worldeval.config import ClipConfig
from worldeval.datasets.clips import Cutter, signal


def test_a_signal_is_the_mean_between_frames_and_holds_still_after_the_end(tmp_path):
    write_aloha(tmp_path / "episode_0.hdf5", count=9)
    write_aloha(tmp_path / "episode_1.hdf5", count=5)
    long, short = episodes(tmp_path)
    cutter = Cutter.fitting(ClipConfig(frames=5, per_episode=1), [long, short])
    assert cutter.windows(long).tolist() == [[0, 2, 4, 6, 8]]
    for episode, means in ((long, [0.5, 0.5, 2.5, 4.5, 6.5]), (short, [0.5, 0.5, 2.5, 3, 3])):
        found = signal(episode.recording.actions(), cutter.segments(episode), episode.frames - 1)
        assert found[..., 0].tolist() == [means]


def test_a_scene_that_outlasts_a_clip_is_a_chain_and_its_training_clips_start_anywhere(tmp_path):
    write_aloha(tmp_path / "episode_0.hdf5", count=11)
    (long,) = episodes(tmp_path)
    cutter = Cutter.fitting(ClipConfig(frames=5, seconds_per_frame=0.02, per_episode=1), [long])
    assert cutter.chained and cutter.segments(long).tolist() == [[0, 1, 2, 3, 4], [4, 5, 6, 7, 8], [8, 9, 10, 10, 10]]
    assert signal(long.recording.actions(), cutter.segments(long), 10)[1, :, 0].tolist() == [3, 4, 5, 6, 7]
    windows = np.vstack([cutter.windows(replace(long, digest=str(each))) for each in range(30)])
    assert set(windows[:, 0]) == set(range(7)) and (np.diff(windows) == 1).all()


@pytest.mark.parametrize(
    ("fps", "chunk", "frames", "steps_a_frame"), [(5, 4, 5, 1), (50, 50, 17, 3.125), (50, 1, 5, 1), (10, 160, 81, 2)]
)
def test_in_closed_loop_a_clip_is_one_chunk(tmp_path, fps, chunk, frames, steps_a_frame):
    write_aloha(tmp_path / "episode_0.hdf5", fps=fps)
    cutter = Cutter.fitting(ClipConfig(), episodes(tmp_path), chunk / fps)
    assert (cutter.frames, cutter.seconds_per_frame * fps) == (frames, pytest.approx(steps_a_frame))


def test_datasets_of_different_rates_give_clips_of_the_same_seconds(tmp_path):
    write_aloha(tmp_path / "episode_0.hdf5", count=21, fps=50)
    write_aloha(tmp_path / "episode_1.hdf5", count=5, fps=10)
    fast, slow = episodes(tmp_path)
    cutter = Cutter.fitting(ClipConfig(height=16, width=16, frames=5, per_episode=1), [fast])
    assert [cutter.windows(each).tolist() for each in (fast, slow)] == [[[0, 5, 10, 15, 20]], [[0, 1, 2, 3, 4]]]
    assert {cutter.pixels(each, cutter.windows(each)[0]).shape for each in (fast, slow)} == {(5, 16, 16, 3)}
