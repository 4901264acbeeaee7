import pytest
from recordings import episodes, write_aloha

from worldeval.config import ClipConfig
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError


def test_a_signal_is_the_mean_between_frames_and_holds_still_after_the_end(tmp_path):
    write_aloha(tmp_path / "episode_0.hdf5", count=9)
    write_aloha(tmp_path / "episode_1.hdf5", count=5)
    long, short = episodes(tmp_path)
    cutter = Cutter.fitting(ClipConfig(frames=5, per_episode=1), [long, short])
    assert cutter.windows(long).tolist() == [[0, 2, 4, 6, 8]]
    assert cutter.signal(long, long.recording.actions())[0, :, 0].tolist() == [0.5, 2.5, 4.5, 6.5]
    assert cutter.signal(short, short.recording.actions())[0, :, 0].tolist() == [0.5, 2.5, 3, 3]
    with pytest.raises(WorldEvalError, match="longer than a clip"):
        Cutter.fitting(ClipConfig(frames=5, seconds_per_frame=0.02), [long])


def test_datasets_of_different_rates_give_clips_of_the_same_seconds(tmp_path):
    write_aloha(tmp_path / "episode_0.hdf5", count=21, fps=50)
    write_aloha(tmp_path / "episode_1.hdf5", count=5, fps=10)
    fast, slow = episodes(tmp_path)
    cutter = Cutter.fitting(ClipConfig(height=16, width=16, frames=5, per_episode=1), [fast])
    assert [cutter.windows(each).tolist() for each in (fast, slow)] == [[[0, 5, 10, 15, 20]], [[0, 1, 2, 3, 4]]]
    assert cutter.clip(fast).shape == cutter.clip(slow).shape == (5, 16, 16, 3)
