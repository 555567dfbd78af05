"""A model's heads: the layers that have weights for each class. Their input is its features."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn

from gearzoo.models.classifier import Classifier


def class_axes(model: Classifier) -> dict[str, int]:
    """Each weight that grows with the number of classes, with the axis along which it does.

    Two trial models show it, so that no architecture has to say.
    """
    shapes = []
    for count in (2, 3):
        classes = tuple(map(str, range(count)))
        spec = replace(model.spec, classes=classes, faults={}, healthy=None)
        with torch.random.fork_rng([]):
            trial = type(model)(spec, **model.options)  # type: ignore[arg-type]
            if any(map(nn.parameter.is_lazy, trial.parameters())):
                trial.eval()(torch.zeros(2, spec.channels, spec.window), *trial.trial_kinematics(2))
        shapes.append({name: weight.shape for name, weight in trial.named_parameters()})
    return {
        name: [a == b for a, b in zip(shape, shapes[1][name])].index(False)
        for name, shape in shapes[0].items()
        if shape != shapes[1].get(name, shape)
    }


def heads_of(model: Classifier) -> list[nn.Module]:
    owners = dict.fromkeys(name.rpartition(".")[0] for name in class_axes(model))
    return [model.get_submodule(owner) for owner in owners if owner]


@contextmanager
def features_into(heads: list[nn.Module]) -> Iterator[list[Tensor]]:
    """The list gains each head's input, `(batch, features)`, as the model runs."""
    features: list[Tensor] = []

    def keep(_: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        features.append(inputs[0].flatten(1).float())

    with ExitStack() as hooks:
        for head in heads:
            hooks.enter_context(head.register_forward_pre_hook(keep))
        yield features
