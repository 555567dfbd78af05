"""Distances in a space of thousands of features, learned from a few hundred windows."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from gearzoo.models.layers.fitted import Batches, FittedLayer, collect, first

_MOST_WINDOWS, _RANK, _ROUNDS = 2048, 16, 5


class Mahalanobis(FittedLayer):
    """The logarithm of the distance from the training mean, under a shrunk covariance.

    Only the covariance's largest directions are kept; the others have the shrinkage's variance.
    """

    mean: Tensor
    directions: Tensor
    damping: Tensor

    def __init__(self, shrinkage: float) -> None:
        super().__init__()
        self.shrinkage = shrinkage
        for name in ("mean", "directions", "damping"):
            self.register_buffer(name, torch.zeros(0))

    def fit(self, batches: Batches) -> None:
        features = collect(first(_MOST_WINDOWS, batches))[0]
        self.mean = features.mean(0)
        residuals = (features - self.mean) / len(features) ** 0.5
        _, deviations, directions = torch.linalg.svd(residuals, full_matrices=False)
        ridge = self.shrinkage / (1 - self.shrinkage) * residuals.square().sum(0).mean() + 1e-12
        self.directions = directions[:_RANK].contiguous()
        self.damping = 1 - (ridge / (deviations[:_RANK].square() + ridge)).sqrt()

    def forward(self, features: Tensor) -> Tensor:
        if self.mean.numel():
            features = features - self.mean
            features = features - (features @ self.directions.T * self.damping) @ self.directions
        return (features.square().sum(1) + 1e-12).log() / 2


def clusters(rows: Tensor, count: int) -> Tensor:
    """Each row's cluster, by k-means from the rows that lie farthest apart."""
    centres = rows[:1]
    for _ in range(count - 1):
        centres = torch.cat([centres, rows[torch.cdist(rows, centres).amin(1).argmax(), None]])
    for _ in range(_ROUNDS):
        members = torch.cdist(rows, centres).argmin(1).unique(return_inverse=True)[1]
        centres = means_by(rows, members)
    return torch.as_tensor(members)


def means_by(rows: Tensor, members: Tensor) -> Tensor:
    chosen = one_hot(members).to(rows.dtype)
    return torch.mm(chosen.T, rows) / chosen.sum(0)[:, None]
