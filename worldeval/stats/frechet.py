"""The Frechet distance between generated and recorded frames. Only with Inception's features is it FID."""

from typing import Protocol

import numpy as np
import torch
import torchvision
from cleanfid.fid import get_batch_features
from cleanfid.inception_torchscript import InceptionV3W
from cleanfid.resize import make_resizer
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from worldeval.config import ScoreConfig
from worldeval.errors import WorldEvalError

NETWORKS = {"inception": f"{__name__}:Inception", "resnet18": f"{__name__}:ResNet18"}


class Features(Protocol):
    name: str  # of the distance, in the results

    def __init__(self, config: ScoreConfig) -> None:
        """Raises OSError where the weights cannot be had."""

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """(N, H, W, 3) uint8 to (N, width)."""


def _extract(network: torch.nn.Module, frames: np.ndarray, side: int) -> np.ndarray:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    resize = make_resizer("PIL", False, "bicubic", (side, side))
    network = network.to(device).eval()
    batches = (np.stack([resize(frame) for frame in frames[first : first + 64]]) for first in range(0, len(frames), 64))
    return np.vstack(
        [get_batch_features(torch.from_numpy(each).permute(0, 3, 1, 2), network, device) for each in batches]
    )


class Inception:
    name = "fid"

    def __init__(self, config: ScoreConfig) -> None:
        assert config.inception_folder
        if not (config.inception_folder / "inception-2015-12-05.pt").exists():
            raise WorldEvalError(f"{config.inception_folder} has no inception-2015-12-05.pt. Put clean-fid's there.")
        self._network = InceptionV3W(str(config.inception_folder), download=False, resize_inside=False)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        return _extract(self._network, frames, 299)


class ResNet18:
    name = "frechet_resnet18"

    def __init__(self, config: ScoreConfig) -> None:
        network = torchvision.models.resnet18()
        network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
        network.fc = torch.nn.Identity()
        self._network = torch.nn.Sequential(
            torchvision.transforms.Normalize((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)), network
        )

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        return _extract(self._network, frames, min(224, max(frames.shape[1:3])))


def distance(first: np.ndarray, second: np.ndarray) -> float:
    """Between Gaussians fitted to two sets of features. Small sets inflate it, so compare at equal sizes only.

    The trace of the covariances' geometric mean comes from an SVD of the samples, thousands of times sooner than
    from clean-fid's matrix square root.
    """
    a, b = ((each - each.mean(0, np.float64)) / np.sqrt(len(each) - 1) for each in (first, second))
    shared = np.linalg.svd(a @ b.T, compute_uv=False).sum()
    apart = np.square(first.mean(0, np.float64) - second.mean(0, np.float64)).sum()
    return float(apart + np.square(a).sum() + np.square(b).sum() - 2 * shared)
