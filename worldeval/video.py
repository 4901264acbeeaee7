"""Reading and writing video. Frames are (T, H, W, 3) uint8 RGB."""

from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image

from worldeval.errors import WorldEvalError
from worldeval.store import atomic

# Without `cpu-independent`, x264's AVX-512 code gives other pixels for the same frames from one call to the next.
H264 = {"crf": "14", "preset": "veryfast", "x264-params": "cpu-independent=1"}


def write(path: Path, frames: np.ndarray, fps: float) -> None:
    """An mp4 that browsers play."""
    with atomic(path) as scratch, av.open(scratch, "w", options={"movflags": "+faststart"}) as file:
        stream = file.add_stream("libx264", Fraction(fps).limit_denominator(1000), H264)
        stream.height, stream.width, stream.pix_fmt = frames.shape[1], frames.shape[2], "yuv420p"
        stream.thread_count = 1  # or the bytes would depend on the machine's cores
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode())


def read(path: Path) -> np.ndarray:
    with av.open(path) as file:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def timing(path: Path) -> tuple[int, float]:
    """The number of frames, and of frames a second."""
    with av.open(path) as file:
        stream = file.streams.video[0]
        return stream.frames, float(stream.average_rate or 0)


def no_faster_than(path: Path, limit: float) -> tuple[bytes, float]:
    """The video's bytes and its frames a second. A faster one is slowed to `limit`, and keeps every frame."""
    fps = timing(path)[1]
    if fps <= limit:
        return path.read_bytes(), fps
    with TemporaryDirectory() as folder:
        write(Path(folder, path.name), read(path), limit)
        return Path(folder, path.name).read_bytes(), limit


def read_at(path: Path, seconds: list[float], fps: float) -> np.ndarray:
    """The frames within half a period of rising times. Only those are kept, however long the file is."""
    found: list[np.ndarray] = []
    with av.open(path) as file:
        file.seek(max(0, int((seconds[0] - 0.5 / fps) * av.time_base)))
        for frame in file.decode(video=0):
            while len(found) < len(seconds) and abs(frame.time - seconds[len(found)]) <= 0.5 / fps:
                found.append(frame.to_ndarray(format="rgb24"))
            if len(found) == len(seconds):
                return np.stack(found)
            if frame.time > seconds[len(found)]:
                break
    raise WorldEvalError(f"{path} has no frame at {seconds[len(found)]:.3f} s. Copy the dataset again.")


def decode_jpeg(data: bytes) -> np.ndarray:
    return av.VideoCodecContext.create("mjpeg", "r").decode(av.Packet(data))[0].to_ndarray(format="rgb24")


def resize(frames: np.ndarray, height: int, width: int) -> np.ndarray:
    if frames.shape[1:3] == (height, width):
        return frames
    return np.array([Image.fromarray(frame).resize((width, height), Image.Resampling.BICUBIC) for frame in frames])
