"""Flow matching: the loss of fine-tuning and of pretraining."""

from collections.abc import Callable

import torch


def shifted(levels: torch.Tensor, shift: float) -> torch.Tensor:
    """Move noise levels in [0, 1] towards 1, where the outline of a video is decided."""
    return shift * levels / (1 + (shift - 1) * levels)


def bell(sigma: torch.Tensor, shift: float) -> torch.Tensor:
    """The paper's loss weights: a bell around the middle noise level, zero at the ends and 1 on average."""
    schedule = shifted(torch.linspace(1, 0, 1001, device=sigma.device)[:-1], shift)
    heights, typical = (torch.exp(-2 * (each - 0.5) ** 2) for each in (sigma, schedule))
    return (heights - typical.min()) / (typical - typical.min()).mean()


def flow_loss(
    predict: Callable[[torch.Tensor], torch.Tensor], clean: torch.Tensor, noise: torch.Tensor, sigma: torch.Tensor
) -> torch.Tensor:
    """(B,) mean squared errors of the velocity that `predict` gives for the noised latents."""
    noisy = torch.lerp(clean, noise, sigma.view(-1, 1, 1, 1, 1))
    return (predict(noisy) - (noise - clean)).square().flatten(1).mean(1)
