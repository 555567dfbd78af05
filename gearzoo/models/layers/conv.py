"""One-dimensional convolutions in the form that runs fastest.

A `Stem` takes `(batch, channels, samples)` and gives `(batch, channels, 1, samples)` in
channels-last memory, which the other layers here keep. CPU and GPU kernels work in that layout, so
`nn.Conv1d` would convert to it and back at every layer.
"""

from functools import reduce
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from gearzoo.models.layers.time_major import TimeMajorConv, TimeMajorNorm, time_major_where_faster


class Stem(nn.Module):
    """A strided convolution over raw channels, equal to `nn.Conv1d` with the same arguments.

    Kernels vectorise over input channels, and a sensor or two leaves them idle. So each run of
    `stride` samples is folded into channels, and the convolution steps by one.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int,
        padding: int = 0,
        bias: bool = True,
        *,
        time_major: bool = False,
    ) -> None:
        super().__init__()
        self.padding, self.time_major = padding, time_major
        self.fold = stride if kernel % stride == 0 else 1
        shape = inputs * self.fold, outputs, kernel // self.fold, stride // self.fold
        self.conv = conv(*shape, 0, bias, time_major=time_major)

    def forward(self, windows: Tensor) -> Tensor:
        features = self.folded(windows)
        output: Tensor = self.conv(
            time_major_where_faster(features) if self.time_major else features
        )
        return output

    def folded(self, windows: Tensor) -> Tensor:
        excess = (windows.shape[-1] + 2 * self.padding) % self.fold
        if self.padding or excess:
            windows = functional.pad(windows, (self.padding, self.padding - excess))
        rows = windows.transpose(1, 2).unflatten(1, (-1, self.fold)).flatten(2).contiguous()
        return torch.permute(rows.unsqueeze(1), (0, 3, 1, 2))


class ConvBlock(nn.Sequential):
    """A convolution without bias, its batch norm, and further layers.

    To predict, the norm is folded into the convolution, and pooling goes before a ReLU.
    """

    def forward(self, features: Tensor) -> Tensor:
        first, norm, *rest = self
        if not norm.training and not torch.is_grad_enabled():
            features, layer = (
                (first.folded(features), first.conv)
                if isinstance(first, Stem)
                else (features, first)
            )
            features = _normed_conv(cast(nn.Conv2d, layer), cast(nn.BatchNorm2d, norm), features)
            if [type(layer) for layer in rest] == [nn.ReLU, nn.MaxPool2d]:
                return _peaks(features, cast(tuple[int, int], rest[1].kernel_size)[1]).relu_()
        else:
            features = norm(first(features))
        for layer in rest:
            features = layer(features)
        return features


def _normed_conv(layer: nn.Conv2d, norm: nn.BatchNorm2d, features: Tensor) -> Tensor:
    gain = norm.weight * (cast(Tensor, norm.running_var) + norm.eps).rsqrt()
    weight, bias = (
        layer.weight * gain.view(-1, 1, 1, 1),
        norm.bias - gain * cast(Tensor, norm.running_mean),
    )
    return functional.conv2d(features, weight, bias, layer.stride, layer.padding)


def _peaks(features: Tensor, size: int) -> Tensor:
    """Max pooling that does not record where each peak was."""
    if not (length := features.shape[-1] // size * size):
        raise ValueError("the input is shorter than the pooling")
    return reduce(torch.maximum, (features[..., at:length:size] for at in range(size)))


class ShortConv(nn.Module):
    """A convolution as one matrix product, which is faster for many channels and few positions."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride
        self.linear = nn.Linear(kernel * inputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        rows = features.permute(0, 2, 3, 1)
        if (reach := rows.shape[2] - self.kernel + 1) < 1:
            raise ValueError("the input is shorter than the kernel")
        taps = [rows[:, :, tap : tap + reach : self.stride] for tap in range(self.kernel)]
        output: Tensor = self.linear(torch.cat(taps, -1))
        return output.permute(0, 3, 1, 2)


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, features: Tensor) -> Tensor:
        total: Tensor = self.body(features) + self.shortcut(features)
        return total.relu()


class GlobalAverage(nn.Module):
    """The mean over time: `(batch, channels)`."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 2, 3, 1).mean((1, 2))


def conv(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    padding: int = 0,
    bias: bool = True,
    *,
    time_major: bool = False,
) -> nn.Conv2d:
    kind = TimeMajorConv if time_major else nn.Conv2d
    layer = kind(inputs, outputs, (1, kernel), (1, stride), (0, padding), bias=bias)
    layer.weight.data = layer.weight.data.to(memory_format=torch.channels_last)
    return layer


def conv_block(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    activation: type[nn.Module] = nn.ReLU,
    *,
    stem: bool = False,
    time_major: bool = False,
) -> nn.Sequential:
    """Convolution, batch norm and activation, padded so that the length shrinks by `stride`."""
    padding = max(0, kernel - stride + 1) // 2
    kind, norm = Stem if stem else conv, TimeMajorNorm if time_major else nn.BatchNorm2d
    layer = kind(inputs, outputs, kernel, stride, padding, False, time_major=time_major)
    return ConvBlock(layer, norm(outputs), activation())


def max_pool(size: int) -> nn.MaxPool2d:
    return nn.MaxPool2d((1, size))
