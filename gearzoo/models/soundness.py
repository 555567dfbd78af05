"""Mistakes in a model's code that would otherwise train to a wrong result, or fail obscurely."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from gearzoo.core.errors import UserError
from gearzoo.models.layers.fitted import evaluating

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier


def check_sound(model: "Classifier") -> None:
    _check_names(model)
    _check_shapes(model)


def _check_names(model: "Classifier") -> None:
    # Python finds a method first, so that `self.loss = nn.CrossEntropyLoss()` would do nothing.
    taken = [name for name, _ in model.named_children() if hasattr(type(model), name)]
    if isinstance(model.temperature, nn.Parameter) or not (model.fitted or model.temperature == 1):
        taken.append("temperature")
    if taken:
        raise UserError(
            f"The model sets self.{taken[0]}, a name that its class uses already. Rename it"
            f"{', and call it in a method loss(scores, labels)' * (taken[0] == 'loss')}."
        )


@torch.no_grad()
def _check_shapes(model: "Classifier") -> None:
    spec, device = model.spec, model.device
    windows = torch.zeros(2, spec.channels, spec.window, device=device)
    labels, kinematics = torch.zeros(2, dtype=torch.long, device=device), model.trial_kinematics(2)
    with evaluating(model), model.unlogged():
        scores = model(windows, *kinematics)
        found = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
        if found != (2, spec.num_classes):
            raise UserError(
                f"For 2 windows of {spec.num_classes} classes, the model returns {found}. Return "
                "one tensor of shape (batch, spec.num_classes)."
            )
        if model.step(windows, labels, *kinematics)[0].ndim > 1:
            raise UserError("The model's loss has several values a window. Reduce them to one.")
