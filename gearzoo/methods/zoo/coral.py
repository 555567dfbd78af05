"""Deep CORAL (Sun and Saenko, 2016)."""

from itertools import pairwise

import torch
from torch import Tensor

from gearzoo.config.schema import NonNegative
from gearzoo.core.registry import register_method
from gearzoo.methods.method import Method


@register_method("coral")
class Coral(Method):
    """Gives the features the same mean and covariance in every domain.

    Args:
        weight: The weight of that loss, which rises to this over the fit.
    """

    works_across_conditions = True

    def __init__(self, weight: NonNegative = 1.0) -> None:
        self.weight = weight

    def loss(self, features: list[Tensor], domains: Tensor, progress: float) -> Tensor:
        members = [chosen for d in domains.unique() if (chosen := domains == d).sum() > 1]
        total = torch.zeros((), device=domains.device)
        for rows in features if len(members) > 1 else ():
            # At unit level, so that one weight suits every model, and shrinking gains nothing.
            rows = rows * (rows.var(0).mean() + 1e-12).rsqrt()
            for one, other in pairwise(members):
                total = total + _gap(rows[one], rows[other]) / (len(members) - 1)
        return self.weight * progress * total


def _gap(one: Tensor, other: Tensor) -> Tensor:
    """The mean squared difference of the means, and of the covariances."""
    a, b = ((rows - rows.mean(0)) / (len(rows) - 1) ** 0.5 for rows in (one, other))
    # By way of the windows' products, since a covariance of many features is large.
    squares = (a @ a.T).square().sum() + (b @ b.T).square().sum() - 2 * (a @ b.T).square().sum()
    return (one.mean(0) - other.mean(0)).square().mean().add(squares / one.shape[1] ** 2)
