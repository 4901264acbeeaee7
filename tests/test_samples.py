"""Real datasets, written by other people's recorders."""

import json

import av
import numpy as np
from PIL import Image
from recordings import episodes


def test_inspect_gives_the_true_contents_of_droid(cli, droid):
    found = json.loads(cli("inspect", droid, "--json").stdout)
    cameras = found["cameras"]
    assert cameras == ["exterior_1", "exterior_2", "wrist"]
    true = {"format": "lerobot_v3", "episodes": 24, "frames": 2287, "action_dim": 7, "fps": 5, "successes": 17}
    assert (
        found.items() >= true.items() and not found["skipped"] and "5 episodes have no instruction" in found["notes"][0]
    )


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


def test_inspect_gives_the_true_contents_of_gr00t(cli, shared):
    folder = shared / "samples/gr00t_lerobot_v2"
    found = json.loads(cli("inspect", folder, "--json").stdout)
    true = {"format": "lerobot_v2", "episodes": 5, "frames": 2096, "cameras": ["ego_view"], "action_dim": 44, "fps": 20}
    assert found.items() >= true.items() and not found["skipped"] and "egoview" in found["notes"][0]
    last = episodes(folder)[-1]
    assert last.instruction == "pick the cupcake from the counter and place it in the plate"
    with av.open(last.recording.files[1]) as file:
        truth = np.stack([each.to_ndarray(format="rgb24") for each in file.decode(video=0)])
    assert np.array_equal(last.recording.images("ego_view", [0, 101, 327]), truth[[0, 101, 327]])
