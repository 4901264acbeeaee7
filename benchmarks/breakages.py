"""Ways in which a good checkpoint of the testbed gets broken. Each changes a network in place."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from worldeval.testbed import script
from worldeval.testbed.policies import Network
from worldeval.testbed.record import starts
from worldeval.testbed.render import render


def _diverge(network: Network, optimiser: type[torch.optim.Optimizer], rate: float, steps: int) -> None:
    """Training goes on at far too high a rate."""
    some = list(starts("cloning", 30, 0))
    images = torch.from_numpy(np.stack([render(each.state) for each in some]))
    actions = torch.from_numpy(np.stack([script.demonstrate(each.state) for each in some])) * 2 - 1
    stepper = optimiser(network.parameters(), rate)
    for _ in range(steps):
        chosen = torch.randint(len(some), (32,))
        stepper.zero_grad()
        network.loss(images[chosen], actions[chosen]).backward()
        stepper.step()


def _any_weight(network: Network) -> torch.Tensor:
    weights = [each.data for each in network.parameters() if each.ndim > 1]
    return weights[torch.randint(len(weights), ())]


def _flip_bits(network: Network, count: int) -> None:
    bits = _any_weight(network).view(-1).view(torch.int32)
    bits[torch.randint(len(bits), (count,))] ^= 1 << torch.randint(31, (count,), dtype=torch.int32)


def _lose_tail(network: Network) -> None:
    """As a file that was allocated and half written."""
    weights = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    weights[int(len(weights) * torch.empty(()).uniform_(0.3, 0.95)) :] = 0
    torch.nn.utils.vector_to_parameters(weights, network.parameters())


def _reinitialise(network: Network) -> None:
    """As a layer that a lenient load skipped."""
    layers = [each for each in network.modules() if isinstance(each, torch.nn.Linear | torch.nn.Conv2d)]
    layers[torch.randint(len(layers), ())].reset_parameters()


def _wrong_layout(network: Network) -> None:
    weight = _any_weight(network)
    weight.copy_(weight.transpose(0, 1).reshape(weight.shape).clone())


def _add_noise(network: Network, share: float) -> None:
    for weight in network.parameters():
        weight.data += share * weight.data.square().mean().sqrt() * torch.randn_like(weight)


def _misscale_actions(network: Network, scale: float, shift: float) -> None:
    """It gives scale x action + shift."""
    network.head.weight.data *= scale
    network.head.bias.data.mul_(scale).add_(scale + 2 * shift - 1)


def _misscale_pixels(network: Network, scale: float) -> None:
    """It is given scale x pixel."""
    first = network.eyes.maps[1]
    first.bias.data += 3 * (scale - 1) * first.weight.data.sum((1, 2, 3))
    first.weight.data *= scale


BREAKAGES: dict[str, dict[str, Callable[[Network], None]]] = {
    "diverged": {
        "sgd-3": partial(_diverge, optimiser=torch.optim.SGD, rate=3, steps=5),
        "sgd-30": partial(_diverge, optimiser=torch.optim.SGD, rate=30, steps=20),
        "adam-0.1": partial(_diverge, optimiser=torch.optim.Adam, rate=0.1, steps=4),
        "adam-0.3": partial(_diverge, optimiser=torch.optim.Adam, rate=0.3, steps=10),
        "adam-1": partial(_diverge, optimiser=torch.optim.Adam, rate=1, steps=30),
        "adam-10": partial(_diverge, optimiser=torch.optim.Adam, rate=10, steps=30),
        "rmsprop-0.03": partial(_diverge, optimiser=torch.optim.RMSprop, rate=0.03, steps=10),
        "rmsprop-0.3": partial(_diverge, optimiser=torch.optim.RMSprop, rate=0.3, steps=30),
    },
    "corrupted": {
        "30-bits": partial(_flip_bits, count=30),
        "300-bits": partial(_flip_bits, count=300),
        "lost-tail": _lose_tail,
        "zeroed-layer": lambda network: _any_weight(network).zero_(),
        "fresh-layer": _reinitialise,
        "wrong-layout": _wrong_layout,
        "noise-1": partial(_add_noise, share=1),
        "noise-3": partial(_add_noise, share=3),
    },
    "misnormalised": {
        "left-normalised": partial(_misscale_actions, scale=2, shift=-1),
        "restored-twice": partial(_misscale_actions, scale=0.5, shift=0.5),
        "standardised": partial(_misscale_actions, scale=3.3, shift=-1.4),
        "other-mean": partial(_misscale_actions, scale=1, shift=0.3),
        "other-spread": partial(_misscale_actions, scale=1.6, shift=-0.3),
        "degrees": partial(_misscale_actions, scale=57.3, shift=0),
        "tenth": partial(_misscale_actions, scale=0.1, shift=0),
        "pixels-to-1": partial(_misscale_pixels, scale=1 / 255),
        "pixels-times-255": partial(_misscale_pixels, scale=255),
    },
}
