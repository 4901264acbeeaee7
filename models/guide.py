"""The part of an adapter that is fitted before the fine-tune, and stays in float32: normalisers and the sketcher."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from diffusers import AutoencoderKLWan
from safetensors.torch import load_file

from worldeval.models import signals as normalising
from worldeval.models import sketch_training, wan
from worldeval.models.autoencoder import encode_pixels
from worldeval.models.codes import CODEBOOKS
from worldeval.models.conditioning import Signals
from worldeval.models.inputs import write_tensors
from worldeval.models.job import TrainingClip
from worldeval.models.points import Points
from worldeval.models.signals import Normaliser, fit_actions, fit_codes, fit_latents
from worldeval.models.sketch import Sketcher, views

# A clip's signal: the name of its projection and its values (frames, width). None: the model is told nothing.
Signal = tuple[str, np.ndarray] | None


class Guidance(NamedTuple):
    """All is zero in a row whose signal is not given."""

    signals: Signals
    sketch: torch.Tensor | None = None  # in latents
    pixels: torch.Tensor | None = None  # the same sketch, where it was drawn at the clip's own size


def _tensor(rows: Iterable[np.ndarray | bool]) -> torch.Tensor:
    return torch.from_numpy(np.array(list(rows), np.float32)).to(wan.device())


def _frames(scene: dict[str, torch.Tensor]) -> int:
    return 4 * scene["start"].shape[2] - 3


@dataclass(frozen=True)
class Guide:
    normalisers: dict[str, Normaliser]  # by projection: `policy2vec/<policy>`, or the name of any other signal
    sketcher: Sketcher | None
    vae: AutoencoderKLWan | None = None  # which the sketcher needs, to be of use to Wan

    def batched(self, signals: list[Signal], scene: dict[str, torch.Tensor]) -> Signals:
        frames = _frames(scene)
        batched = []
        for name, normaliser in sorted(self.normalisers.items()):
            own = [signal if signal and signal[0] == name else None for signal in signals]
            rows = (normaliser.standard(each[1]) if each else np.zeros((frames, normaliser.width)) for each in own)
            batched.append((_tensor(rows), _tensor(map(bool, own))))
        return batched

    @torch.no_grad()
    def __call__(self, signals: list[Signal], scene: dict[str, torch.Tensor]) -> Guidance:
        batched, frames = self.batched(signals, scene), _frames(scene)
        if self.sketcher is None:
            return Guidance(batched)
        still = np.zeros((frames, self.sketcher.points.line.in_features))
        motion = _tensor(self.normalisers[each[0]].motion(each[1]) if each else still for each in signals)
        size = frames, *(8 * each for each in scene["start"].shape[3:])
        pixels, given = self.sketcher.video(motion, scene["frame"]), _tensor(map(bool, signals)).view(-1, 1, 1, 1, 1)
        if pixels.shape[2:] == size:
            return Guidance(batched, encode_pixels(self.vae, pixels) * given, pixels * given)
        enlarged = torch.nn.functional.interpolate(pixels, size, mode="trilinear")
        return Guidance(batched, encode_pixels(self.vae, enlarged) * given)

    def save(self, folder: Path) -> None:
        normalising.save(self.normalisers, folder)
        write_tensors(folder / "sketcher.safetensors", self.sketcher.state_dict() if self.sketcher else {})

    @classmethod
    def load(cls, folder: Path, vae: AutoencoderKLWan) -> "Guide":
        sketcher = None
        if weights := load_file(folder / "sketcher.safetensors"):
            points = Points(weights["points.line.weight"].shape[1], views(weights["place"]))
            rows, columns = weights["place"].shape[1:3]
            sketcher = Sketcher(points, rows, columns, linked="links.bases" in weights).to(wan.device())
            sketcher.load_state_dict(weights)
        return cls(normalising.load(folder), sketcher, vae)


def fit(
    clips: list[TrainingClip],
    projections: list[str],
    steps: int,
    progress: Iterable[int],
    seed: int,
    saved: Path,
    chained: bool = False,
) -> Guide:
    """With no `steps`, there is no sketcher."""
    recorded = [clip.signal("action") for clip in clips]
    actions = fit_actions(recorded)
    normalisers = dict.fromkeys(projections, actions)
    for name in CODEBOOKS.keys() & projections:
        torch.manual_seed(seed)
        normalisers[name] = fit_codes(name, recorded, actions)
    for name in set(projections) - {"action", *CODEBOOKS}:
        by_checkpoint = defaultdict(list)
        for arrays in (
            clip.arrays(name, "checkpoint", "action", "policy2vec") for clip in clips if name in clip.signals
        ):
            by_checkpoint[int(arrays["checkpoint"])].append(arrays)
        normalisers[name] = fit_latents(list(by_checkpoint.values()), actions)
    torch.manual_seed(seed)
    motion = _tensor(map(actions.standard, recorded))
    return Guide(normalisers, sketch_training.train(clips, motion, steps, progress, saved, chained) if steps else None)
