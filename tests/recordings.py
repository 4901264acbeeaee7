"""Small datasets whose every frame says which it is."""

import io

import h5py
import numpy as np
from PIL import Image

from worldeval import datasets
from worldeval.config import DataConfig


def frames(count):
    """Frame i has 10 i of red in its upper half, and a blue lower half."""
    pictures = np.zeros((count, 32, 48, 3), np.uint8)
    pictures[:, :16, :, 0] = 10 * np.arange(count)[:, None, None]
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
