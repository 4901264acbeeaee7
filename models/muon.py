"""The optimiser for small networks trained from scratch."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from worldeval.errors import WorldEvalError
from worldeval.store import atomic

SAVE_EVERY = 100  # steps


@contextmanager
def resumable(output: Path) -> Iterator[Path]:
    """Where progress towards `output` is saved. It stays if the block fails."""
    yield (saved := output.with_name(f".{output.stem}.pt"))
    saved.unlink(missing_ok=True)


class Muon:
    """Muon on the hidden weights, convolutions included, and AdamW on the rest, warmed up and decayed to zero.

    It needs a fraction of AdamW's steps on these networks, which is what lets them train on a CPU. torch's own Muon
    always computes in bf16, which is tens of times slower than float32 on a CPU without those instructions.
    """

    def __init__(self, network: torch.nn.Module, learning_rate: float, steps: int, weight_decay: float = 0.01) -> None:
        self._network, self._learning_rate, self._steps, self._decay = network, learning_rate, steps, weight_decay
        self._done = 0
        self._momenta, rest = {}, []
        for weight in network.parameters():
            if weight.ndim > 1 and min(len(weight), weight[0].numel()) >= 16:
                self._momenta[weight] = torch.zeros_like(weight)
            else:
                rest.append(weight)
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=False, foreach=True)

    def remaining(self, progress: Iterable[int], saved: Path) -> Iterator[int]:
        """The steps that are left after the last save, with the same random numbers as if nothing had stopped."""
        if zipfile.is_zipfile(saved):
            self._done, weights, momenta, adam, random = torch.load(saved)
            self._network.load_state_dict(weights)
            self._momenta = dict(zip(self._momenta, momenta, strict=True))
            self._adam.load_state_dict(adam)
            torch.set_rng_state(random)
        for step in (each for each in progress if each >= self._done):
            yield step
            if self._done % SAVE_EVERY == 0:
                state = self._network.state_dict(), list(self._momenta.values()), self._adam.state_dict()
                torch.save((self._done, *state, torch.get_rng_state()), content := io.BytesIO())
                with atomic(saved) as scratch:
                    scratch.write_bytes(content.getbuffer())

    def step(self, loss: torch.Tensor) -> None:
        if not loss.isfinite():
            raise WorldEvalError(f"The {type(self._network).__name__}'s loss is not finite at step {self._done + 1}.")
        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0, foreach=True)
        rate = self._adam.param_groups[0]["lr"] = self._learning_rate * warm_up_and_decay(self._done, self._steps)
        self._adam.step()
        for weight, momentum in self._momenta.items():
            if weight.grad is not None:
                update = _orthogonal(weight.grad.lerp(momentum.lerp_(weight.grad, 0.05), 0.95).flatten(1))
                like_adam = 0.2 * max(update.shape) ** 0.5
                weight.data.mul_(1 - rate * self._decay).sub_(update.reshape(weight.shape), alpha=rate * like_adam)
        self._done += 1


def _orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """Push every singular value towards 1, by five Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix


def warm_up_and_decay(step: int, steps: int) -> float:
    """A factor on the learning rate: up over the first 2% of the steps, and down to zero over the last 60%."""
    return min((step + 1) / (0.02 * steps), 1.0, (steps - step) / (0.6 * steps))
