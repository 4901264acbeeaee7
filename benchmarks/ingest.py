"""How `inspect` and ingest grow with a dataset: `python benchmarks/ingest.py FOLDER` prints a Markdown table.

Episodes are 200 frames of 240 x 320 from two cameras, as ALOHA JPEGs and as LeRobot v2.1 and v3.0 videos.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from worldeval import video

FRAMES, CAMERAS = 200, ("top", "wrist")
PICTURE = np.tile(np.linspace(0, 255, 320, dtype=np.uint8)[:, None], (240, 1, 3))
INGEST = """
import sys, pathlib
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import open_run
with open_run(pathlib.Path(sys.argv[1])) as run:
    ingest(run)
"""


def actions(episode: int) -> np.ndarray:
    return np.random.default_rng(episode).random((FRAMES, 14), np.float32)


def aloha(folder: Path, count: int) -> None:
    Image.fromarray(PICTURE).save(jpeg := io.BytesIO(), "jpeg", quality=20)
    for episode in range(count):
        with h5py.File(folder / f"episode_{episode}.hdf5", "w") as file:
            file["action"] = file["observations/qpos"] = actions(episode)
            for camera in CAMERAS:
                file[f"observations/images/{camera}"] = np.tile(np.frombuffer(jpeg.getvalue(), np.uint8), (FRAMES, 1))


def lerobot(folder: Path, count: int, per_file: int) -> None:
    features = {camera: {"dtype": "video"} for camera in CAMERAS}
    features |= {name: {"dtype": "float32"} for name in ("action", "observation.state")}
    templates = {"data_path": "data/{file_index}.parquet", "video_path": "data/{video_key}{file_index}.mp4"}
    (folder / "meta/episodes").mkdir(parents=True)
    (folder / "meta/info.json").write_text(json.dumps({"fps": 50, "features": features} | templates))
    video.write(footage := folder / "data/clip.mp4", np.broadcast_to(PICTURE, (FRAMES * per_file, *PICTURE.shape)), 50)
    listed = []
    for file, own in enumerate(np.arange(count).reshape(-1, per_file)):
        rows = list(np.vstack([actions(episode) for episode in own]))
        table = pa.table({"episode_index": own.repeat(FRAMES), "action": rows, "observation.state": rows})
        pq.write_table(table, folder / f"data/{file}.parquet")
        for camera in CAMERAS:
            shutil.copy(footage, folder / f"data/{camera}{file}.mp4")
        places = {f"{part}/file_index": file for part in ("data", *(f"videos/{camera}" for camera in CAMERAS))}
        listed += [{"episode_index": episode, "length": FRAMES} | places for episode in own.tolist()]
    if per_file > 1:
        pq.write_table(pa.Table.from_pylist(listed), folder / "meta/episodes/0.parquet")
    else:
        (folder / "meta/episodes.jsonl").write_text("\n".join(map(json.dumps, listed)))


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    start = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def main(root: Path) -> None:
    writers = {
        "ALOHA": aloha,
        "LeRobot v2.1": lambda *at: lerobot(*at, 1),
        "LeRobot v3.0": lambda *at: lerobot(*at, 70),
    }
    print(
        "| Format | Episodes | `inspect`, seconds | First ingest, seconds | Its peak memory, MB |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for name, write in writers.items():
        for count in (140, 1400):
            project = root / f"{name} {count}"
            (project / "data").mkdir(parents=True)
            write(project / "data", count)
            (project / "run").mkdir()
            (project / "run/1.pt").write_text("weights")
            config = {
                "data": [{"path": "data", "task": "any"}],
                "mode": "replay",
                "policies": [{"name": "any", "checkpoints": "run"}],
            }
            (project / "worldeval.yaml").write_text(json.dumps(config))
            inspecting = measure(Path(sys.executable).with_name("worldeval"), "inspect", project / "data")[0]
            seconds, memory = measure(sys.executable, "-c", INGEST, project / "worldeval.yaml")
            print(f"| {name} | {count} | {inspecting:.1f} | {seconds:.0f} | {memory:.0f} |", flush=True)
            shutil.rmtree(project)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
