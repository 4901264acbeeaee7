"""Small datasets whose every frame says which it is."""

import io
import json
from collections import defaultdict

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from worldeval import datasets, video
from worldeval.config import DataConfig


def frames(count):
    """Frame i has 10 i of red in its upper half, and a blue lower half."""
    pictures = np.zeros((count, 32, 48, 3), np.uint8)
    pictures[:, :16, :, 0] = 10 * np.arange(count)[:, None, None] % 250
    pictures[:, 16:, :, 2] = 200
    return pictures


def _jpeg(picture):
    """As ALOHA's recorders write it: red and blue swapped."""
    Image.fromarray(picture[..., ::-1]).save(buffer := io.BytesIO(), "jpeg", quality=98)
    return buffer.getvalue()


def write_aloha(path, count=10, form="raw", offset=0, instruction="pick", **labels):
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures = frames(count)
    if form != "raw":
        pictures = np.array([_jpeg(picture) for picture in pictures])
        pictures = pictures.view(np.uint8).reshape(count, -1) if form == "padded" else pictures
    with h5py.File(path, "w") as file:
        file.attrs.update(labels)
        file["language_raw"] = [instruction]
        file["action"] = file["observations/qpos"] = np.repeat(np.arange(count)[:, None], 2, axis=1) + offset
        file["observations/images/top"] = pictures


def episodes(folder, **settings):
    return datasets.read(DataConfig(path=folder, **settings)).episodes


def assert_frames(images, numbers):
    """Away from the edge between the halves, which compression blurs."""
    np.testing.assert_allclose(images[:, [4, 28]], frames(max(numbers) + 1)[numbers][:, [4, 28]], atol=4)


def write_robotwin(root, count=10):
    (root / "data").mkdir(parents=True)
    (root / "instructions").mkdir()
    (root / "instructions/episode0.json").write_text(json.dumps({"seen": ["pick", "lift"], "unseen": ["grab"]}))
    with h5py.File(root / "data/episode0.hdf5", "w") as file:
        for camera in ("front_camera", "head_camera"):
            file[f"observation/{camera}/rgb"] = np.array([_jpeg(picture) for picture in frames(count)])
            file[f"observation/{camera}/intrinsic_cv"] = np.ones((count, 3, 3))
        for offset, side in enumerate(("left", "right")):
            file[f"joint_action/{side}_arm"] = np.repeat(np.arange(count)[:, None], 6, axis=1) + 100 * offset
            file[f"joint_action/{side}_gripper"] = np.full(count, offset)


def write_robomimic(path, libero=False, count=10):
    controller = {"type": "OSC_POSE", "control_delta": True}
    settings = {"env_name": "pick", "env_kwargs": {"control_freq": 20, "controller_configs": controller}}
    states = ("ee_states", "gripper_states") if libero else ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")
    with h5py.File(path, "w") as file:
        data = file.create_group("data")
        data.attrs["env_args"] = json.dumps(settings)
        if libero:
            data.attrs["problem_info"] = json.dumps({"language_instruction": '"pick"'})
        for number in (10, 2):
            demo = data.create_group(f"demo_{number}")
            demo["actions"], demo["rewards"] = (
                np.full((count, 7), number),
                np.arange(count) // (count - 1) * (number == 2),
            )
            demo["obs/agentview_rgb"] = frames(count)[:, ::-1] if libero else frames(count)
            demo["obs/agentview_depth"] = np.ones((count, 32, 48, 1), np.float32)
            for key in states:
                demo[f"obs/{key}"] = np.ones((count, 2))


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=7)


def write_lerobot(root, version, lengths=(5, 6, 7), cameras=("top",), kind="video"):
    """The episodes' frames and actions count on from one to the next."""
    (root / "meta").mkdir(parents=True)
    place = "chunk-{chunk_index:03d}/file-{file_index:03d}" if version == "v3.0" else "episode_{episode_index:06d}"
    features = {f"observation.images.{camera}": {"dtype": kind} for camera in cameras}
    numeric = {
        name: {"dtype": "float32", "shape": [2], "names": ["x", "y"]} for name in ("action", "observation.state")
    }
    info = {"codebase_version": version, "fps": 10, "total_episodes": 99, "features": features | numeric}
    info |= {"data_path": f"data/{place}.parquet", "video_path": f"videos/{{video_key}}/{place}.mp4"}
    (root / "meta/info.json").write_text(json.dumps(info))
    pictures, files, listed = frames(sum(lengths)), defaultdict(list), []
    for episode, length in enumerate(lengths):
        first, name = sum(lengths[:episode]), place.format(chunk_index=0, file_index=0, episode_index=episode)
        for index, number in enumerate(range(first, first + length)):
            row = {"episode_index": episode, "frame_index": index, "task_index": 0, "timestamp": 1.7e9 + number / 9}
            row |= {"action": [number, 0.0], "observation.state": [number, 1.0]}
            if kind == "image":
                row |= {feature: {"bytes": _jpeg(pictures[number, ..., ::-1]), "path": None} for feature in features}
            files[name].append(row)
        listed.append({"episode_index": episode, "tasks": ["valid", "pick"], "length": length})
        if version == "v3.0":
            listed[-1] |= {
                f"{at}/{index}_index": 0
                for at in ("data", *(f"videos/{each}" for each in features))
                for index in ("chunk", "file")
            }
            listed[-1] |= {f"videos/{feature}/from_timestamp": first / 10 for feature in features}
    for name, rows in files.items():
        write_table(root / f"data/{name}.parquet", rows)
        for feature in features if kind == "video" else ():
            video.write(root / f"videos/{feature}/{name}.mp4", pictures[[row["action"][0] for row in rows]], 10)
    if version == "v3.0":
        write_table(root / "meta/episodes/chunk-000/file-000.parquet", listed)
        write_table(root / "meta/tasks.parquet", [{"task_index": 0, "__index_level_0__": "pick"}])
    else:
        write_lines(root / "meta/episodes.jsonl", listed)
        write_lines(root / "meta/tasks.jsonl", [{"task_index": 0, "task": "pick"}])
    return root
