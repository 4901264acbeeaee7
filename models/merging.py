"""Adding a LoRA to the weights, so that it costs nothing in sampling."""

from collections.abc import Iterable

import torch


@torch.no_grad()
def add(changes: Iterable[tuple[torch.Tensor, torch.Tensor]]) -> None:
    """Add to each weight its change.

    Rounding to the nearest bf16 would drop every change below 0.2% of its weight, which is much of a short fine-tune.
    So a sum is rounded up or down by a seeded draw that is right on average, and errs no more than bf16 activations do.
    """
    for seed, (weight, change) in enumerate(changes):
        total = weight.float() + change
        if weight.dtype == torch.bfloat16:  # the upper 16 bits of a float32
            bits = total.view(torch.int32)
            bits += torch.empty_like(bits).random_(2**16, generator=torch.Generator(bits.device).manual_seed(seed))
            bits &= -(2**16)
        weight.copy_(total)
