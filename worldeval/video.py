"""Reading and writing video. Frames are (T, H, W, 3) uint8 RGB."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from worldeval import limits
from worldeval.store import atomic

# Without `cpu-independent`, x264's AVX-512 code gives other pixels for the same frames from one call to the next.
H264 = {"crf": "14", "preset": "veryfast", "x264-params": "cpu-independent=1"}
PICTURES = "JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"  # not EPS, which is a program


@contextmanager
def writing(path: Path, fps: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds frames to an mp4 that browsers play."""
    with atomic(path) as scratch, av.open(scratch, "w", options={"movflags": "+faststart"}) as file:
        stream = file.add_stream("libx264", Fraction(fps).limit_denominator(1000), H264)
        codec = stream.cctx
        codec.thread_count = 1  # or the bytes would depend on the machine's cores

        def add(frames: np.ndarray) -> None:
            if not codec.is_open:
                codec.height, codec.width, codec.pix_fmt = frames.shape[1], frames.shape[2], "yuv420p"
            for frame in frames:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))

        yield add
        file.mux(stream.encode())


def write(path: Path, frames: np.ndarray, fps: float) -> None:
    with writing(path, fps) as add:
        add(frames)


def each_frame(path: Path) -> Iterator[np.ndarray]:
    convert = VideoReformatter().reformat  # setting one up for each frame would take as long as decoding
    with av.open(path) as file:
        yield from (convert(frame, format="rgb24").to_ndarray() for frame in file.decode(video=0))


def read(path: Path) -> np.ndarray:
    return np.stack(list(each_frame(path)))


def evenly(length: int, count: int) -> np.ndarray:
    """`count` indices from the first to the last."""
    return np.linspace(0, length - 1, count).round().astype(int)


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


def whole_frames(path: Path) -> int:
    """How many frames a file really holds, which is fewer than its header says if it was cut short."""
    with av.open(path) as file:
        stream, size = file.streams.video[0], path.stat().st_size
        limits.require_frame(stream.cctx.height, stream.cctx.width)
        if len(entries := stream.index_entries) != stream.frames or not stream.frames:  # only mp4 indexes every frame
            return len(_times(path, path.stat().st_mtime_ns))
        return bisect_right(range(stream.frames), size, key=lambda index: entries[index].pos + entries[index].size)


@lru_cache(maxsize=8)
def _times(path: Path, written: int) -> np.ndarray:
    """The second at which each frame is shown."""
    with av.open(path) as file:
        stamps = sorted(each.pts for each in file.demux(video=0) if each.pts is not None and not each.is_discard)
        return np.array(stamps) * float(file.streams.video[0].time_base or 0)


def read_from(path: Path, start: float, indices: list[int], fps: float) -> np.ndarray:
    """Frames by their rising numbers, counted from the one at the second `start`. Only those are kept in memory."""
    times = _times(path, path.stat().st_mtime_ns)
    first = int(np.abs(times - times[0] - start).argmin())
    if abs(times[first] - times[0] - start) > 0.5 / fps or first + indices[-1] >= len(times):
        raise ValueError(f"{path.name} has no frame {indices[-1]} after {start:.3f} s")
    wanted, found = times[first + np.array(indices)], []
    with av.open(path) as file:
        file.seek(max(0, int((wanted[0] - 0.5 / fps) * av.time_base)))
        for frame in file.decode(video=0):
            if repeats := int((np.abs(wanted - frame.time) < 1e-6).sum()):
                found += [frame.to_ndarray(format="rgb24")] * repeats
            if frame.time >= wanted[-1] - 1e-6:
                break
    if len(found) != len(wanted):
        raise ValueError(f"some frames of {path.name} are damaged")
    return np.stack(found)


def decode_jpeg(data: bytes) -> np.ndarray:
    decoder = av.VideoCodecContext.create("mjpeg", "r")
    decoder.options = {"max_pixels": str(limits.FRAME_PIXELS)}
    return decoder.decode(av.Packet(data))[0].to_ndarray(format="rgb24")


def picture(file: Path | IO[bytes]) -> np.ndarray:
    with Image.open(file, formats=PICTURES) as image:
        limits.require_frame(image.height, image.width)
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def resize(frames: np.ndarray, height: int, width: int) -> np.ndarray:
    if frames.shape[1:3] == (height, width):
        return frames
    return np.array([Image.fromarray(frame).resize((width, height), Image.Resampling.BICUBIC) for frame in frames])
