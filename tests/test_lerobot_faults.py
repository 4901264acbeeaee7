"""LeRobot datasets as they are found in the wild."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from recordings import assert_frames, episodes, frames, write_lerobot, write_lines, write_table

from worldeval import datasets, video
from worldeval.config import DataConfig
from worldeval.errors import WorldEvalError

LISTING, TABLE = "meta/episodes/chunk-000/file-000.parquet", "data/chunk-000/file-000.parquet"
TOP = "videos/observation.images.top"
WRIST = "videos/observation.images.wrist"


@pytest.fixture
def v3(tmp_path):
    return write_lerobot(tmp_path, "v3.0", cameras=("top", "wrist"))


@pytest.fixture
def v2(tmp_path):
    return write_lerobot(tmp_path, "v2.1")


def edit(path, change):
    write_table(path, [row for row in map(change, pq.read_table(path).to_pylist()) if row])


def without(*words):
    return lambda row: {name: value for name, value in row.items() if not any(word in name for word in words)}


def replace_in_info(root, old, new):
    (root / "meta/info.json").write_text((root / "meta/info.json").read_text().replace(old, new))


def assert_whole(root, **settings):
    found = episodes(root, **settings)
    assert [each.frames for each in found] == [5, 6, 7]
    assert found[1].recording.actions()[:, 0].tolist() == list(range(5, 11))
    for camera in found[1].cameras:
        assert_frames(found[1].recording.images(camera, list(range(6))), list(range(5, 11)))


def skipped(root):
    return {each.name: each.reason for each in datasets.read(DataConfig(path=root)).skipped}


@pytest.mark.parametrize("drift", [-0.04, 0.04])
def test_an_offset_that_drifts_gives_the_nearest_frame(v3, drift):
    edit(v3 / LISTING, lambda row: row | {f"{TOP}/from_timestamp": max(0, row[f"{TOP}/from_timestamp"] + drift)})
    assert_whole(v3)


def test_the_end_of_a_long_shared_video_is_exact(tmp_path):
    root = write_lerobot(tmp_path, "v3.0", lengths=(3011, 6))
    assert_frames(episodes(root)[1].recording.images("top", [0, 5]), [11, 16])


def test_offsets_and_files_differ_by_camera(v3):
    video.write(v3 / WRIST / "chunk-000/file-001.mp4", frames(18)[[0, 0, *range(5, 18)]], 10)
    moved = {1: 0.2, 2: 0.8}
    change = {number: {f"{WRIST}/file_index": 1, f"{WRIST}/from_timestamp": start} for number, start in moved.items()}
    edit(v3 / LISTING, lambda row: row | change.get(row["episode_index"], {}))
    video.write(v3 / WRIST / "chunk-000/file-000.mp4", frames(5), 10)
    assert_whole(v3)


def test_a_stale_data_file_index_is_survived(v3):
    rows = pq.read_table(v3 / TABLE).to_pylist()
    write_table(v3 / TABLE, rows[:5])
    write_table(v3 / TABLE.replace("file-000", "file-004"), rows[:4:-1])
    assert_whole(v3)


def test_lost_rows_and_an_offset_past_the_end_cost_only_their_episodes(v3):
    edit(v3 / TABLE, lambda row: row["action"][0] != 2 and row)
    edit(v3 / LISTING, lambda row: row | {f"{WRIST}/from_timestamp": 1.2} if row["episode_index"] == 2 else row)
    found = skipped(v3)
    assert found.keys() == {"episode_0", "episode_2"}
    assert "has 4 rows" in found["episode_0"] and "past the end" in found["episode_2"]


@pytest.mark.parametrize("file", ["data/episode_000001.parquet", f"{TOP}/episode_000001.mp4"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.97, None])
def test_a_partial_download_costs_only_its_episode(v2, file, kept):
    content = (v2 / file).read_bytes()
    (v2 / file).unlink()
    if kept is not None:
        (v2 / file).write_bytes(content[: int(len(content) * kept)])
    assert skipped(v2).keys() == {"episode_1"}


def test_gaps_in_the_numbers_are_no_fault(v2):
    listed = list(map(json.loads, (v2 / "meta/episodes.jsonl").read_text().splitlines()))
    write_lines(v2 / "meta/episodes.jsonl", listed[::2])
    assert [each.name for each in episodes(v2)] == ["episode_0", "episode_2"] and not skipped(v2)


def test_a_video_with_a_frame_more_and_its_own_rate_is_aligned_by_frame_number(v2):
    video.write(v2 / TOP / "episode_000001.mp4", frames(12)[5:], 7.3)
    assert_whole(v2)


def test_missing_index_columns_are_worked_out(v3):
    edit(v3 / LISTING, without("chunk_index", "file_index", "from_timestamp"))
    edit(v3 / TABLE, without("frame_index", "task_index"))
    assert_whole(v3)
    video.write(v3 / TOP / "chunk-000/file-000.mp4", frames(20), 10)
    with pytest.raises(WorldEvalError, match="from_timestamp is missing"):
        episodes(v3)


def test_other_key_names_and_template_fields(v2):
    replace_in_info(v2, "{episode_index:", "{episode_id:")
    replace_in_info(v2, '"action"', '"actions"')
    for table in v2.glob("data/*"):
        edit(table, lambda row: without("action", "episode_index")(row) | {"actions": row["action"]})
    assert_whole(v2)
    replace_in_info(v2, '"actions"', '"base_action": {"dtype": "float32"}, "actions"')
    with pytest.raises(WorldEvalError, match=r"action_keys.*base_action, actions"):
        episodes(v2)
    assert_whole(v2, action_keys=["actions"])


def test_a_template_cannot_leave_the_dataset(v2):
    replace_in_info(v2, '"data/', '"../data/')
    with pytest.raises(WorldEvalError, match="leads out"):
        episodes(v2)


def test_a_black_or_absent_camera_is_passed_over_and_named(tmp_path):
    root = write_lerobot(tmp_path, "v3.0", cameras=("wrist", "top", "side"))
    (root / WRIST / "chunk-000/file-000.mp4").unlink()
    video.write(root / TOP / "chunk-000/file-000.mp4", np.zeros_like(frames(18)), 10)
    dataset = datasets.read(DataConfig(path=root))
    assert dataset.episodes[0].cameras == ("side", "top")
    assert "wrist is declared" in dataset.notes[0] and "top is black" in dataset.notes[1]
