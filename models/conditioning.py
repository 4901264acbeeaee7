"""How signals reach the transformer. Each wiring gives what to add to the outputs of some of Wan's embedders."""

from itertools import pairwise

import torch
from torch import nn

HIDDEN = 192
TEXT, PATCHES, MODULATION = "condition_embedder.text_embedder", "patch_embedding", "condition_embedder.time_proj"

# For each projection: the normalised signal (B, frames - 1, action width + width), and (B,) 1 where it is given.
Signals = dict[str, tuple[torch.Tensor, torch.Tensor]]


def _mlp(*widths: int) -> nn.Sequential:
    layers = (layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.GELU()))
    return nn.Sequential(*list(layers)[:-1])


def _silent(mlp: nn.Sequential) -> nn.Sequential:
    """Start with zero output, so that fine-tuning starts from the pretrained model."""
    for parameter in mlp[-1].parameters():
        nn.init.zeros_(parameter)
    return mlp


class Projection(nn.Module):
    """Linear, GELU, linear, scaled by a learnable alpha."""

    def __init__(self, layers: nn.Sequential) -> None:
        super().__init__()
        self.layers = layers
        self.alpha = nn.Parameter(torch.tensor([0.3]))

    def forward(self, signal: torch.Tensor) -> torch.Tensor:
        return self.alpha * self.layers(signal)


class TextWiring(nn.Module):
    """The paper's: the signal's mean over time, projected, is added to every text token after Wan's text projection."""

    def __init__(self, widths: dict[str, int], action_width: int, dim: int) -> None:
        super().__init__()
        self.action_width = action_width
        self.projections = nn.ModuleList(Projection(_mlp(width, dim, dim)) for width in widths.values())

    def forward(self, signals: Signals, start: torch.Tensor) -> dict[str, torch.Tensor]:
        vectors = [
            projection(signal[..., self.action_width :].mean(1)) * given[:, None]
            for projection, (signal, given) in zip(self.projections, signals.values(), strict=True)
        ]
        return {TEXT: torch.stack(vectors).sum(0)[:, None]}


class FrameWiring(nn.Module):
    """Each token is told of its own four frames' motion, and the blocks' modulation of the whole clip's.

    Adding to the patch embedding costs one activation at any size, where per-token modulation would cost
    gigabytes at 14B. The token's place and the first frame around it go in too, so the addition can say what
    the motion means just there.
    """

    def __init__(self, widths: dict[str, int], action_width: int, dim: int, channels: int, frames: int) -> None:
        super().__init__()
        self.action_width = action_width
        self.projections = nn.ModuleList(
            Projection(_silent(_mlp(width, 64, action_width))) for width in widths.values()
        )
        self.motion = nn.Linear(8 * action_width, HIDDEN)
        self.place = nn.Linear(3 * 9, HIDDEN)
        self.scene = nn.Conv2d(channels, HIDDEN, 4, stride=2, padding=1)
        self.tokens = _silent(_mlp(HIDDEN, HIDDEN, dim))
        self.modulation = _silent(_mlp((frames - 1) * action_width, HIDDEN, 6 * dim))

    def forward(self, signals: Signals, start: torch.Tensor) -> dict[str, torch.Tensor]:
        split = self.action_width
        motion = torch.stack(
            [
                (signal[..., :split] + projection(signal[..., split:])) * given[:, None, None]
                for projection, (signal, given) in zip(self.projections, signals.values(), strict=True)
            ]
        ).sum(0)
        given = torch.stack([given for _, given in signals.values()]).sum(0)

        # Latent frame 0 is the first frame alone; each later one holds four frames. Each also sees the four before.
        steps = nn.functional.pad(motion, (0, 0, 8, 0)).unfold(1, 8, 4).flatten(2)
        scene = self.scene(start[:, :, 0]).permute(0, 2, 3, 1)
        axes = (torch.linspace(-1, 1, size, device=start.device) for size in (steps.shape[1], *scene.shape[1:3]))
        grid = torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)
        waves = [wave(grid * octave) for octave in (1.5, 3, 6, 12) for wave in (torch.sin, torch.cos)]
        place = self.place(torch.cat([3 * grid, *waves], dim=-1).to(start.dtype))
        tokens = self.tokens(nn.functional.gelu(self.motion(steps)[:, :, None, None] + place + scene[:, None]))
        return {
            PATCHES: tokens.permute(0, 4, 1, 2, 3) * given.view(-1, 1, 1, 1, 1),
            MODULATION: self.modulation(motion.flatten(1)) * given[:, None],
        }
