"""The optimiser for small networks trained from scratch."""

import torch


class Muon:
    """Muon on the hidden weights, convolutions included, and AdamW on the rest, warmed up and decayed to zero.

    It needs a fraction of AdamW's steps on these networks, which is what lets them train on a CPU.
    """

    def __init__(self, network: torch.nn.Module, learning_rate: float, steps: int, weight_decay: float = 0.01) -> None:
        self._network = network
        self._weights, rest = [], []
        for parameter in network.parameters():
            hidden = parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= 16
            (self._weights if hidden else rest).append(parameter)
        # torch's Muon takes matrices only, so it is given views of the weights.
        self._matrices = [self._as_matrix(weight.data, weight) for weight in self._weights]
        self._optimisers = [
            torch.optim.Muon(self._matrices, learning_rate, weight_decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, learning_rate, betas=(0.9, 0.99), weight_decay=0),
        ]
        self._schedules = [
            torch.optim.lr_scheduler.LambdaLR(each, lambda step: warm_up_and_decay(step, steps))
            for each in self._optimisers
        ]

    @staticmethod
    def _as_matrix(values: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return (values if weight.is_contiguous() else values.movedim(1, -1)).flatten(1)

    def step(self, loss: torch.Tensor) -> None:
        self._network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        for weight, matrix in zip(self._weights, self._matrices, strict=True):
            matrix.grad = None if weight.grad is None else self._as_matrix(weight.grad, weight)
        for optimiser, schedule in zip(self._optimisers, self._schedules, strict=True):
            optimiser.step()
            schedule.step()


def warm_up_and_decay(step: int, steps: int) -> float:
    """A factor on the learning rate: up over the first 2% of the steps, and down to zero over the last 60%."""
    return min((step + 1) / (0.02 * steps), 1.0, (steps - step) / (0.6 * steps))
