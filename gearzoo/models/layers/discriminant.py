"""The relation between sensors by frequency, and a linear discriminant to read it."""

import torch
from torch import Tensor, nn

from gearzoo.models.layers.fitted import Batches, FittedLayer, collect, first
from gearzoo.models.layers.transforms import POWER_FLOOR, Frames

_MOST_WINDOWS, _MOST_VALUES = 8192, 2**25
_NO_CHANCE = -1e4


class CrossSpectra(nn.Module):
    """The shape of each channel's log spectrum, and the phase between neighbouring channels.

    The phase is averaged as a unit vector per segment, so loud and quiet segments count alike. It
    describes the path from the source to the sensors, and hardly changes with speed or load.
    """

    def __init__(self, channels: int, window: int, segment: int, shape_weight: float) -> None:
        super().__init__()
        segment = min(segment, window)
        self.frames = Frames(segment, max(1, segment // 2))
        self.size = self.frames.bins * (3 * channels - 2)
        self.shape_weight = shape_weight

    def forward(self, windows: Tensor) -> Tensor:
        real, imaginary = (part.contiguous() for part in self.frames(windows))
        power = torch.addcmul(real * real, imaginary, imaginary) + POWER_FLOOR
        spectrum = power.mean(-2).log()
        features = [self.shape_weight * (spectrum - spectrum.mean(-1, keepdim=True))]
        if windows.shape[1] > 1:
            inverse = power.rsqrt()
            cos, sin = real * inverse, imaginary * inverse
            features.append((cos[:, :-1] * cos[:, 1:] + sin[:, :-1] * sin[:, 1:]).mean(-2))
            features.append((sin[:, :-1] * cos[:, 1:] - cos[:, :-1] * sin[:, 1:]).mean(-2))
        return torch.cat(features, 1).flatten(1)


class Discriminant(FittedLayer):
    """Linear discriminant analysis with a shrunk covariance. Scores are log likelihoods."""

    weight: Tensor
    bias: Tensor

    def __init__(self, features: int, classes: int, shrinkage: float) -> None:
        super().__init__()
        self.shrinkage = shrinkage
        self.register_buffer("weight", torch.zeros(features, classes))
        self.register_buffer("bias", torch.zeros(classes))

    def fit(self, batches: Batches) -> None:
        size, classes = self.weight.shape
        features, labels = collect(first(min(_MOST_WINDOWS, _MOST_VALUES // size), batches))
        members = nn.functional.one_hot(labels, classes).float()
        means = members.T @ features / members.sum(0).clamp(min=1)[:, None]
        residuals = (features - means[labels]) / len(features) ** 0.5
        centre = means.mean(0)
        targets = (means - centre).T
        ridge = self.shrinkage / (1 - self.shrinkage) * residuals.square().sum() / size + 1e-12
        if size <= len(features):
            weight = _solve(residuals.T @ residuals, ridge, targets)
        else:  # Woodbury's identity, to solve in the smaller dimension.
            weight = targets - residuals.T @ _solve(
                residuals @ residuals.T, ridge, residuals @ targets
            )
            weight /= ridge
        self.weight = (weight / (1 - self.shrinkage)).contiguous()
        self.bias = -0.5 * (targets * self.weight).sum(0) - centre @ self.weight
        self.bias[members.sum(0) == 0] = _NO_CHANCE

    def forward(self, features: Tensor) -> Tensor:
        return features @ self.weight + self.bias


def _solve(gram: Tensor, ridge: Tensor, targets: Tensor) -> Tensor:
    gram.diagonal().add_(ridge)
    return torch.cholesky_solve(targets, torch.linalg.cholesky(gram))
