"""The Muon optimizer (Jordan et al., 2024), for a whole model.

Torch's own takes only two-dimensional weights, and needs bfloat16 even where that is emulated.
"""

import inspect
import math
from collections.abc import Callable
from itertools import accumulate
from operator import mul
from typing import Any

import torch
from torch import Tensor

from gearzoo.models.precision import has_bfloat16

#: Narrower weights, such as a last layer's, are left to AdamW.
_LEAST_SIDE = 16
#: Newton-Schulz iteration. More rounds cost time, and gained nothing on validation data.
_ROUNDS, _COEFFICIENTS = 3, (3.4445, -4.775, 2.0315)


class Muon(torch.optim.AdamW):
    """Moves each weight matrix equally far in every direction that its momentum has.

    Other parameters get AdamW's step. Both kinds of step have about the same size, so they share
    the learning rate, and AdamW's first beta is the momentum. The first layer gets AdamW's too:
    under Muon's, ECA-CN did worse on other recordings.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        used = {}
        for group in self.param_groups:
            for weight in [weight for weight in group["params"] if weight.ndim > 1][1:]:
                if weight.grad is not None and (rows := _rows(weight)):
                    self._move(weight, rows, group)
                    used[weight], weight.grad = weight.grad, None  # So that AdamW passes it by.
        inspect.unwrap(torch.optim.AdamW.step)(self)  # The wrapped one would run the hooks again.
        for weight, gradient in used.items():
            weight.grad = gradient
        return loss

    def _move(self, weight: Tensor, rows: int, group: dict[str, Any]) -> None:
        assert weight.grad is not None
        state, rate, momentum = self.state[weight], group["lr"], group["betas"][0]
        if not state:  # AdamW expects a step in every state that it loads.
            state.update(step=torch.zeros(()), velocity=torch.zeros_like(weight))
        velocity = state["velocity"].lerp_(weight.grad, 1 - momentum)
        direction = _orthogonal(weight.grad.lerp(velocity, momentum).reshape(rows, -1))
        if group["weight_decay"]:
            weight.mul_(1 - rate * group["weight_decay"])
        size = 0.2 * math.sqrt(max(direction.shape))
        weight.sub_(direction.reshape(weight.shape), alpha=rate * size)


def _rows(weight: Tensor) -> int:
    """The rows of the weight as a matrix, whose leading axes they span. 0 if it is too narrow."""
    rows = next((n for n in accumulate(weight.shape, mul) if n >= _LEAST_SIDE), 0)
    return rows if rows and weight.numel() // rows >= _LEAST_SIDE else 0


def _orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    matrix = matrix.bfloat16() if has_bfloat16(matrix.device) else matrix
    a, b, c = _COEFFICIENTS
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
