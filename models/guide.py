"""The part of an adapter that is fitted before the fine-tune, and stays in float32: normalisers and the sketcher."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from worldeval.models import wan
from worldeval.models.conditioning import Signals
from worldeval.models.inputs import read_batch, write_tensors
from worldeval.models.job import TrainingClip
from worldeval.models.muon import Muon
from worldeval.models.signals import Normaliser, fit_actions, fit_latents
from worldeval.models.sketch import Sketcher
from worldeval.store import read_arrays, write_arrays

BATCH = 16

# A clip's signal: the name of its projection and its values (frames - 1, width). None: the model is told nothing.
Signal = tuple[str, np.ndarray] | None


def _tensor(rows: Iterable[np.ndarray | bool]) -> torch.Tensor:
    return torch.from_numpy(np.array(list(rows), np.float32)).to(wan.device())


@dataclass(frozen=True)
class Guide:
    normalisers: dict[str, Normaliser]  # by projection: `action`, or `policy2vec/<policy>`
    sketcher: Sketcher | None

    @torch.no_grad()
    def __call__(self, signals: list[Signal], scene: dict[str, torch.Tensor]) -> tuple[Signals, torch.Tensor | None]:
        """What a wiring takes: each projection's signals, and the sketches. Both are zero where no signal is given."""
        steps = 4 * (scene["start"].shape[2] - 1)
        batched = []
        for name, normaliser in sorted(self.normalisers.items()):
            own = [signal if signal and signal[0] == name else None for signal in signals]
            rows = (normaliser.standard(each[1]) if each else np.zeros((steps, len(normaliser.mean))) for each in own)
            batched.append((_tensor(rows), _tensor(map(bool, own))))
        if self.sketcher is None:
            return batched, None
        still = np.zeros((steps, self.sketcher.points.in_features))
        motion = _tensor(self.normalisers[each[0]].motion(each[1]) if each else still for each in signals)
        return batched, self.sketcher(motion, scene) * _tensor(map(bool, signals)).view(-1, 1, 1, 1, 1)

    def save(self, folder: Path) -> None:
        parts = {
            f"{name}:{part}": array for name, each in self.normalisers.items() for part, array in vars(each).items()
        }
        write_arrays(folder / "normalisers.safetensors", parts)
        write_tensors(folder / "sketcher.safetensors", self.sketcher.state_dict() if self.sketcher else {})

    @classmethod
    def load(cls, folder: Path) -> "Guide":
        parts: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for label, array in read_arrays(folder / "normalisers.safetensors").items():
            name, part = label.split(":")
            parts[name][part] = array
        sketcher = None
        if weights := load_file(folder / "sketcher.safetensors"):
            sizes = weights["points.weight"].shape[1], len(weights["still.bias"]), *weights["place"].shape[1:3]
            sketcher = Sketcher(*sizes).to(wan.device())
            sketcher.load_state_dict(weights)
        return cls({name: Normaliser(**each) for name, each in parts.items()}, sketcher)


def _fit_sketcher(clips: list[TrainingClip], motion: torch.Tensor, steps: int, progress: Iterable[int]) -> Sketcher:
    _, channels, _, rows, columns = read_batch([clips[0].encodings])["video"].shape
    sketcher = Sketcher(motion.shape[2], channels, rows, columns).to(wan.device())
    optimiser = Muon(sketcher, 1e-2, steps, weight_decay=0.1)
    for _ in progress:
        chosen = torch.randint(len(clips), (BATCH,))
        scene = read_batch([clips[index].encodings[:1] for index in chosen])
        optimiser.step((sketcher(motion[chosen], scene) - scene["video"]).square().mean())
    return sketcher


def fit(clips: list[TrainingClip], projections: list[str], steps: int, progress: Iterable[int], seed: int) -> Guide:
    """With no `steps`, there is no sketcher. It learns from the recorded actions, which every clip has."""
    recorded = [clip.signal("action") for clip in clips]
    actions = fit_actions(recorded)
    normalisers = dict.fromkeys(projections, actions)
    for name in set(projections) - {"action"}:
        by_checkpoint = defaultdict(list)
        for arrays in (clip.arrays(name) for clip in clips if name in clip.signals):
            by_checkpoint[int(arrays["checkpoint"])].append(arrays)
        normalisers[name] = fit_latents(list(by_checkpoint.values()), actions)
    torch.manual_seed(seed)
    motion = _tensor(map(actions.standard, recorded))
    return Guide(normalisers, _fit_sketcher(clips, motion, steps, progress) if steps else None)
