"""Ways to bring raw windows, `(batch, channels, samples)`, to a size that networks like."""

from typing import Literal

import torch
from torch import Tensor, nn

from gearzoo.models.layers.fitted import Batches, FittedLayer, first

_TINY = 1e-30
_SAMPLE_WINDOWS = 4096


def centre(windows: Tensor) -> Tensor:
    """Remove each window's mean: it is the sensor's offset, which can give a label away."""
    return windows - windows.mean(-1, keepdim=True)


class Centre(nn.Module):
    def forward(self, windows: Tensor) -> Tensor:
        return centre(windows)


class TrainingScale(FittedLayer):
    """Centre each window, and divide each channel by its level in the training split."""

    level: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("level", torch.ones(channels, 1))

    def fit(self, batches: Batches) -> None:
        powers = [
            centre(windows).square().mean(-1) for windows, _ in first(_SAMPLE_WINDOWS, batches)
        ]
        self.level = torch.cat(powers).mean(0).clamp(min=_TINY).sqrt()[:, None]

    def forward(self, windows: Tensor) -> Tensor:
        return centre(windows) / self.level


class UnitLevel(nn.Module):
    """Centre each window and channel, and divide it by its own level."""

    def forward(self, windows: Tensor) -> Tensor:
        windows = centre(windows)
        return windows * windows.square().mean(-1, keepdim=True).clamp(min=_TINY).rsqrt()


class MinMax(nn.Module):
    """Map each window and channel onto 0..1."""

    def forward(self, windows: Tensor) -> Tensor:
        low, high = windows.amin(-1, keepdim=True), windows.amax(-1, keepdim=True)
        return (windows - low) / (high - low).clamp(min=_TINY)


class Standardize(FittedLayer):
    """Give each feature, of any shape, mean 0 and deviation 1 over the training split."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("deviation", torch.ones(()))

    def fit(self, batches: Batches) -> None:
        count, total, squares = 0, torch.zeros(()), torch.zeros(())
        for features, _ in first(_SAMPLE_WINDOWS, batches):
            count += len(features)
            total = total + features.double().sum(0)
            squares = squares + features.double().square().sum(0)
        deviation = (squares / count - (total / count) ** 2).clamp(min=0).sqrt().float()
        self.mean = (total / count).float()
        self.deviation = torch.where(deviation > 1e-6 * self.mean.abs(), deviation, 1.0)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.deviation


Scaling = Literal["training", "level", "minmax", "none"]


def scaling_layer(scaling: Scaling, channels: int) -> nn.Module:
    layers = {
        "training": TrainingScale(channels),
        "level": UnitLevel(),
        "minmax": MinMax(),
        "none": nn.Identity(),
    }
    return layers[scaling]
