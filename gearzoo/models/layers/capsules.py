"""Channel attention and capsule layers."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gearzoo.models.layers.conv import conv


def squash(vectors: Tensor, dim: int = -1) -> Tensor:
    """Keep each vector's direction, and bring its length below 1."""
    squared = (vectors * vectors).sum(dim, keepdim=True)
    # The offset keeps the gradient finite at zero.
    return vectors * ((squared + 1e-12).sqrt() / (1 + squared))


def margin_loss(lengths: Tensor, labels: Tensor) -> Tensor:
    """Per window: the true capsule should be longer than 0.9, and the others shorter than 0.1."""
    present = labels[:, None] == torch.arange(lengths.shape[1], device=labels.device)
    margins, slopes = torch.where(present, 0.9, 0.1), torch.where(present, -1.0, 0.5**0.5)
    return ((lengths - margins) * slopes).relu().square().sum(1)


class ChannelAttention(nn.Module):
    """Efficient channel attention: a gate per channel, from its own and its neighbours' means."""

    def __init__(self, channels: int, gamma: int = 2, b: int = 1) -> None:
        super().__init__()
        kernel = int((math.log2(channels) + b) / gamma) | 1
        self.mix = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        # As a sum of products: so small a convolution costs more to set up than to run.
        channels, length = features.shape[1], features.shape[3]
        taps = (self.mix.weight.flatten() / length).unbind()
        sums = functional.pad(features.sum((2, 3)).to(taps[0].dtype), (len(taps) // 2,) * 2)
        neighbours = [sums.narrow(1, at, channels) for at in range(len(taps))]
        gates = _sum_of_products(neighbours, taps).sigmoid()
        return features * gates.to(features.dtype).view(-1, channels, 1, 1)


class PrimaryCapsules(nn.Module):
    """One group of convolutions per capsule dimension: `(batch, dimension, capsules)`.

    There are `types × positions` capsules at any window length. Features that are not `positions`
    long are first averaged into that many stretches of time.
    """

    def __init__(self, inputs: int, dimension: int, types: int, positions: int) -> None:
        super().__init__()
        self.dimension, self.positions = dimension, positions
        self.conv = conv(inputs, dimension * types, 3, padding=1, time_major=True)

    def forward(self, features: Tensor) -> Tensor:
        maps = self.conv(features).float().flatten(2)
        if (length := maps.shape[-1]) != self.positions:
            # Sums over a running total: ONNX has no adaptive pooling.
            edges = torch.arange(self.positions + 1, device=maps.device) * length
            starts, stops = edges[:-1] // self.positions, -(-edges[1:] // self.positions)
            totals = functional.pad(maps.cumsum(-1), (1, 0))
            maps = (totals[..., stops] - totals[..., starts]) / (stops - starts)
        batch_last = maps.permute(1, 2, 0).contiguous().unflatten(0, (self.dimension, -1))
        return squash(batch_last.flatten(1, 2), dim=0).permute(2, 0, 1)


class ClassCapsules(nn.Module):
    """Routing by agreement, from `(batch, dimension, capsules)` to `(batch, classes, size)`.

    The predictions `W_ij u_i` are never built. The weighted sum is `W_j · vec(c_j ⊙ u)`, and the
    routing logits are `(W_jᵀ Σv_j) · u_i`, with the sum over the earlier iterations' outputs.
    Inside, the batch is the last axis, so that every product runs along whole rows of memory.
    """

    def __init__(
        self, capsules: int, dimension: int, classes: int, size: int, iterations: int
    ) -> None:
        super().__init__()
        self.iterations = iterations
        self.weight = nn.Parameter(0.05 * torch.randn(classes, size, dimension, capsules))

    def forward(self, capsules: Tensor) -> Tensor:
        weight, capsules = self.weight.flatten(2), capsules.permute(1, 2, 0).contiguous()
        if capsules.is_cpu and torch.is_autocast_enabled("cpu"):
            # Cast once for the products, which memory limits on a CPU. Squashing stays exact.
            weight, capsules = (t.to(torch.get_autocast_dtype("cpu")) for t in (weight, capsules))
        with torch.autocast(capsules.device.type, enabled=False):
            if self.iterations == 1:
                return self._evenly(weight, capsules).permute(2, 0, 1)
            # Gradients pass through the last iteration only.
            coupling = self._coupling(weight.detach(), capsules.detach())
            return self._outputs(weight, capsules, coupling).permute(2, 0, 1)

    def _coupling(self, weight: Tensor, capsules: Tensor) -> Tensor:
        earlier = self._evenly(weight, capsules)
        coupling: Tensor
        for iteration in range(1, self.iterations):
            wishes = weight.mT.bmm(earlier.to(weight.dtype)).unflatten(1, capsules.shape[:2])
            logits = _sum_of_products(wishes.unbind(1), capsules.unbind())
            coupling = _among_classes(logits)
            if iteration + 1 < self.iterations:
                earlier = earlier + self._outputs(weight, capsules, coupling)
        return coupling

    def _evenly(self, weight: Tensor, capsules: Tensor) -> Tensor:
        sums = (weight.flatten(0, 1) @ capsules.flatten(0, 1)).to(self.weight.dtype)
        return squash(sums.unflatten(0, weight.shape[:2]) / len(weight), dim=1)

    def _outputs(self, weight: Tensor, capsules: Tensor, coupling: Tensor) -> Tensor:
        shares = _Coupled.apply(coupling, capsules)  # type: ignore[no-untyped-call]
        sums = weight.bmm(shares.flatten(1, 2))
        return squash(sums.to(self.weight.dtype), dim=1)


class _Coupled(torch.autograd.Function):
    """Each class's share of each capsule. Autograd's own sum over classes is slow in bfloat16."""

    @staticmethod
    def forward(ctx: Any, coupling: Tensor, capsules: Tensor) -> Tensor:
        ctx.save_for_backward(coupling)
        return coupling.unsqueeze(1) * capsules

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _sum_of_products(gradient.unbind(), ctx.saved_tensors[0].unbind())


def _among_classes(logits: Tensor) -> Tensor:
    """Each input capsule divides itself among the classes, which are the first axis."""
    if not torch.compiler.is_exporting():
        return logits.softmax(0)
    shares = (logits - logits.amax(0)).exp()  # ONNX Runtime's softmax is slow along that axis.
    return shares / shares.sum(0)


def _sum_of_products(ones: Sequence[Tensor], others: Sequence[Tensor]) -> Tensor:
    """Summed in place, to stay in the cache."""
    total = ones[0] * others[0]
    for one, other in zip(ones[1:], others[1:]):
        total.addcmul_(one, other)
    return total


class Lengths(nn.Module):
    """The length of each capsule, which stands for its class's presence."""

    def forward(self, capsules: Tensor) -> Tensor:
        return ((capsules * capsules).sum(-1) + 1e-12).sqrt()
