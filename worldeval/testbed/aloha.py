"""Writing a simulated episode as ALOHA HDF5."""

from pathlib import Path

import h5py
import numpy as np


def write(
    path: Path,
    instruction: str,
    views: list[dict[str, np.ndarray]],
    arms: list[np.ndarray],
    actions: np.ndarray,
    **labels: object,
) -> None:
    """`views` and `arms` are of every frame. A label that is None is left out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update({name: value for name, value in labels.items() if value is not None})
        file["language_raw"] = [instruction]
        file["action"] = np.vstack([actions, actions[-1:]])  # ALOHA has an action for every frame, the last included
        file["observations/qpos"] = np.array([each.ravel() for each in arms], np.float32)
        for camera in views[0]:
            file[f"observations/images/{camera}"] = np.stack([each[camera] for each in views])
