import json

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from recordings import episodes, frames, write_aloha

from worldeval import datasets
from worldeval.config import ClipConfig, DataConfig
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError


@pytest.fixture(params=["aloha", "lerobot"])
def folder(request, tmp_path):
    if request.param == "lerobot":
        return request.getfixturevalue("droid")
    write_aloha(tmp_path / "episode_0.hdf5")
    return tmp_path


def test_every_reader_keeps_the_contract(folder):
    episode = episodes(folder)[-1]
    last = episode.frames - 1
    images = episode.recording.images(episode.cameras[0], [0, last, last])
    assert images.dtype == np.uint8 and images.shape[::3] == (3, 3)
    assert np.array_equal(images[1], images[2]) and not np.array_equal(images[0], images[1])
    assert episode.recording.actions().shape == (episode.frames, episode.action_dim)
    assert len(episode.recording.states()) == episode.frames
    assert all(file.is_file() for file in episode.recording.files)
    json.dumps(episode.recording.part)


@pytest.mark.parametrize("form", ["raw", "padded", "strings"])
def test_aloha_frames_come_out_upright_and_rgb(tmp_path, form):
    write_aloha(tmp_path / "episode_0.hdf5", form=form)
    images = episodes(tmp_path)[0].recording.images("top", [2, 9])
    np.testing.assert_allclose(images[:, [4, 28]], frames(10)[[2, 9]][:, [4, 28]], atol=4)


def test_a_broken_episode_is_skipped_and_named(tmp_path):
    for number in (10, 2):
        write_aloha(tmp_path / f"episode_{number}.hdf5")
    write_aloha(tmp_path / "episode_3.hdf5", offset=np.nan)
    (tmp_path / "episode_4.hdf5").write_bytes((tmp_path / "episode_2.hdf5").read_bytes()[:3000])
    dataset = datasets.read(DataConfig(path=tmp_path))
    assert [episode.name for episode in dataset.episodes] == ["episode_2", "episode_10"]
    assert [each.episode for each in dataset.skipped] == ["episode_3", "episode_4"]
    assert "not finite" in dataset.skipped[0].reason and "truncated" in dataset.skipped[1].reason


def test_inspect_gives_the_true_contents_of_droid(cli, droid):
    found = json.loads(cli("inspect", droid, "--json").stdout)
    cameras = [name.rpartition(".")[2] for name in found.pop("cameras")]
    assert cameras == ["exterior_1", "exterior_2", "wrist"]
    assert found == {"format": "lerobot_v3", "episodes": 24, "frames": 2287, "action_dim": 7, "fps": 5, "skipped": []}
    assert sum(episode.success for episode in episodes(droid)) == 17


def test_frames_at_an_episode_border_are_the_right_ones(cli, droid, tmp_path):
    lengths = [episode.frames for episode in episodes(droid)]
    border = sum(lengths[:20])
    with av.open(droid / "videos/observation.images.wrist/chunk-000/file-000.mp4") as file:
        wanted = [
            each.to_ndarray(format="rgb24") for n, each in enumerate(file.decode(video=0)) if n in (border - 1, border)
        ]
    for frame, truth in zip((f"19:{lengths[19] - 1}", "20:0"), wanted, strict=True):
        cli("inspect", droid, "--frame", frame, "--camera", "wrist", "--out", tmp_path / "frame.png", check=True)
        assert np.array_equal(Image.open(tmp_path / "frame.png"), truth)


def test_a_lerobot_episode_that_lost_rows_is_skipped(droid):
    table = droid / "data/chunk-000/file-000.parquet"
    pq.write_table(pq.read_table(table)[:-1], table)
    assert [each.episode for each in datasets.read(DataConfig(path=droid)).skipped] == ["episode_23"]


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
