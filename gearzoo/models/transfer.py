"""Starting a model from a trained one."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import torch
from torch import nn

from gearzoo.core.errors import UserError, unknown
from gearzoo.core.names import name_key
from gearzoo.models.classifier import Classifier
from gearzoo.models.heads import class_axes
from gearzoo.models.inputs import check_same_input
from gearzoo.models.layers.fitted import FittedLayer


@torch.no_grad()
def inherit(model: Classifier, parent: Classifier) -> None:
    """Take the parent's weights. A class that it lacks keeps its fresh weights in the heads."""
    if not parent.parameter_count:
        raise UserError("The init checkpoint has no weights to start from. Train without init.")
    if model.spec.channels != parent.spec.channels:
        raise UserError(
            f"The init checkpoint takes {parent.spec.channels} channel(s), and the data has "
            f"{model.spec.channels}. Choose that many with data.channels."
        )
    check_same_input(parent.spec, model.spec)
    known = {name_key(name): number for number, name in enumerate(parent.spec.classes)}
    pairs = [
        (n, known[key]) for n, key in enumerate(map(name_key, model.spec.classes)) if key in known
    ]
    axes, theirs = class_axes(model), parent.state_dict()
    fitted = tuple(f"{n}." for n, layer in model.named_modules() if isinstance(layer, FittedLayer))
    weights = dict(model.named_parameters())
    for name, tensor in model.state_dict().items():
        source = theirs.get(name)
        if name in axes and source is not None:
            ours, other = tensor.movedim(axes[name], 0), source.movedim(axes[name], 0)
            if model.spec.classes == parent.spec.classes and ours.shape == other.shape:
                ours.copy_(other)
            elif (len(ours), len(other)) == (model.spec.num_classes, parent.spec.num_classes):
                _check_fits(name, ours[0], other[0])
                for number, former in pairs:
                    ours[number] = other[former]
        elif name in weights or (_is_statistic(name) and not name.startswith(fitted)):
            tensor.copy_(_check_fits(name, tensor, source))
    # What the parent saw, this model has seen.
    model.provenance = parent.provenance.copy()
    model.provenance.pop("remark", None)


def freeze(model: Classifier, patterns: Sequence[str]) -> None:
    """Keep these layers' weights as they are. A pattern may have `*`."""
    layers = {name: layer for name, layer in model.named_modules() if name and _weighs(layer)}
    for pattern in patterns:
        if not (matching := [layers[name] for name in layers if fnmatchcase(name, pattern)]):
            raise unknown("layer to freeze", pattern, [n for n in layers if n.count(".") < 2])
        for layer in matching:
            layer.requires_grad_(False)
    if patterns and not any(weight.requires_grad for weight in model.parameters()):
        raise UserError("freeze leaves no layer to train. Name fewer.")


def _weighs(layer: nn.Module) -> bool:
    return next(layer.parameters(), None) is not None


def _is_statistic(name: str) -> bool:
    return name.endswith((".running_mean", ".running_var"))


def _check_fits(name: str, ours: torch.Tensor, theirs: torch.Tensor | None) -> torch.Tensor:
    if theirs is None or ours.shape != theirs.shape:
        raise UserError(
            f"The layer {name} has another size in the init checkpoint. Leave out model.* and "
            "data.window, which then are the checkpoint's."
        )
    return theirs
