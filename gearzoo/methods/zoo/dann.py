"""Domain-adversarial training (Ganin et al., 2016)."""

import math

import torch
from torch import Tensor, nn

from gearzoo.config.schema import Count, NonNegative
from gearzoo.core.registry import register_method
from gearzoo.methods.method import Method


@register_method("dann")
class Dann(Method):
    """Trains the features to fool a network that tells the domains apart.

    Args:
        weight: The strength of the reversed gradient, which rises to this over the fit.
        hidden: The width of that network.
    """

    works_across_conditions = True

    def __init__(self, weight: NonNegative = 0.3, hidden: Count = 128) -> None:
        self.weight, self.hidden = weight, hidden

    def build(self, sizes: list[int], domains: int) -> nn.Module:
        return nn.ModuleList(
            nn.Sequential(nn.Linear(size, self.hidden), nn.ReLU(), nn.Linear(self.hidden, domains))
            for size in sizes
        )

    def loss(self, features: list[Tensor], domains: Tensor, progress: float) -> Tensor:
        strength, losses = self.weight * math.tanh(5 * progress), []
        for critic, rows in zip(self.network.children(), features):
            reversed_gradient = (1 + strength) * rows.detach() - strength * rows
            losses.append(nn.functional.cross_entropy(critic(reversed_gradient), domains))
        return torch.stack(losses).mean()
