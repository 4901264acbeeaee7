"""Building blocks of the adapter's small networks."""

from itertools import pairwise

from torch import nn


def mlp(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.GELU())]
    return nn.Sequential(*layers[:-1])


def silent(layers: nn.Sequential) -> nn.Sequential:
    """Start with zero output, so that what it is added to starts unchanged."""
    for parameter in layers[-1].parameters():
        nn.init.zeros_(parameter)
    return layers
