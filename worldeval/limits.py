"""The most that is accepted. Each is well above real use, and is checked before what it limits is read."""

CONFIG_BYTES = 1_000_000
CONFIG_VALUES = 100_000  # with YAML's aliases written out
FRAME_PIXELS = 64_000_000
EPISODE_FRAMES = 500_000
EPISODE_SECONDS = 7200
ROW_NUMBERS = 4096  # in one action or state
CLIP_SIDE = 2048
CLIP_FRAMES = 1001


def require_frame(height: int, width: int) -> None:
    if height * width > FRAME_PIXELS:
        raise ValueError(f"a frame is {width} x {height}, and the limit is {FRAME_PIXELS:,} pixels")


def require_length(frames: int) -> None:
    if frames > EPISODE_FRAMES:
        raise ValueError(f"it has {frames:,} frames, and the limit is {EPISODE_FRAMES:,}")
