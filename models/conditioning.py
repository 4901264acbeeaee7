"""How signals reach the transformer. Each wiring gives what to add to the outputs of some of Wan's embedders."""

import torch
from torch import nn

from worldeval.models.layers import mlp, silent

TEXT, PATCHES, MODULATION = "condition_embedder.text_embedder", "patch_embedding", "condition_embedder.time_proj"

# For each projection: the normalised signal (B, frames, width), and (B,) 1 where it is given.
Signals = list[tuple[torch.Tensor, torch.Tensor]]


class Projection(nn.Module):
    """Linear, GELU, linear, scaled by a learnable alpha."""

    def __init__(self, layers: nn.Sequential) -> None:
        super().__init__()
        self.layers = layers
        self.alpha = nn.Parameter(torch.tensor([0.3]))

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        return self.alpha * self.layers(signal)


class Projections(nn.ModuleList):
    def forward(self, signals: Signals) -> torch.Tensor:
        """(B, width): the mean over time of each row's own signal, projected.

        Every projection runs, given or not, because ZeRO needs all ranks to run the same modules.
        """
        rows = zip(self, signals, strict=True)
        return torch.stack([project(signal.mean(1)) * given[:, None] for project, (signal, given) in rows]).sum(0)


class TextWiring(nn.Module):
    """The paper's: the projected signal is added to every text token, after Wan's text projection."""

    def __init__(self, widths: list[int], dim: int) -> None:
        super().__init__()
        self.projections = Projections(Projection(mlp(width, dim, dim)) for width in widths)

    def forward(self, signals: Signals, sketch: None) -> dict[str, torch.Tensor]:
        return {TEXT: self.projections(signals)[:, None]}


class FrameWiring(nn.Module):
    """The sketch is added to the patch embedding, and the projected signal to the blocks' modulation.

    The first costs one activation at any size, where modulating each token would cost gigabytes at 14B.
    """

    def __init__(self, widths: list[int], dim: int, channels: int, patch: tuple[int, int, int]) -> None:
        super().__init__()
        self.projections = Projections(Projection(silent(mlp(width, 64, 6 * dim))) for width in widths)
        self.patches = silent(nn.Sequential(nn.Conv3d(channels, dim, patch, patch, bias=False)))

    def forward(self, signals: Signals, sketch: torch.Tensor) -> dict[str, torch.Tensor]:
        return {PATCHES: self.patches(sketch), MODULATION: self.projections(signals)}


class Reliance(nn.Module):
    """Leans the prediction towards the sketch, as far as training finds that it helps.

    Otherwise Wan would have to copy every detail of the sketch through its blocks, which a short LoRA does not learn.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.halves = nn.Parameter(torch.zeros(channels, 1, 1, 1))

    def forward(
        self, velocity: torch.Tensor, noisy: torch.Tensor, sigma: torch.Tensor, sketch: torch.Tensor
    ) -> torch.Tensor:
        """The velocity that ends at the sketch is (noisy - sketch) / sigma. Its share fades with sigma squared."""
        level = (sigma * sketch.flatten(1).any(1)).view(-1, 1, 1, 1, 1)
        return velocity + 2 * self.halves.float() * level * (noisy - sketch - level * velocity)
