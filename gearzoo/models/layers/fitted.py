"""Layers that learn from the training split in one go, before gradient descent starts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any

import torch
from torch import Tensor, nn

from gearzoo.core.batch import Batch
from gearzoo.core.errors import UserError

#: Each unpacks as an input and its labels.
Batches = Iterable[Batch | tuple[Tensor, Tensor]]


class ResizingBuffers(nn.Module):
    """Its buffers take the shapes that a checkpoint has."""

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        for name, buffer in self.named_buffers(recurse=False):
            if prefix + name in state:
                setattr(self, name, buffer.new_empty(state[prefix + name].shape))
        super()._load_from_state_dict(state, prefix, *rest)


class FittedLayer(ResizingBuffers):
    """Keeps what `fit` learns in buffers, which may change shape. It must also run unfitted."""

    def fit(self, batches: Batches) -> None:
        """Learn from `(this layer's input, labels)` batches of the training split."""
        raise NotImplementedError


@torch.no_grad()
def fit_layers(
    model: nn.Module,
    batches: Batches,
    on_raw_windows: Sequence[FittedLayer],
    optional: Sequence[nn.Module],
) -> None:
    """Fit a model's layers in the order of their definition, each on its own input.

    The forward pass must reach each of them but the `optional` ones.
    """
    with evaluating(model):
        for check in on_raw_windows:
            check.fit(batches)
        for name, layer in list(model.named_modules()):
            if not isinstance(layer, FittedLayer) or layer in on_raw_windows:
                continue
            inputs = iter(inputs_of(layer, model, batches))
            if head := list(islice(inputs, 1)):
                layer.fit(chain(head, inputs))
            elif layer not in optional:
                raise UserError(
                    f"The model's forward pass never calls its layer '{name}', so that cannot be "
                    "fitted. Call it there, or remove it."
                )


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Afterwards each layer has the mode that it had, also one that was set apart."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, training in modes.items():
            module.training = training


class _ReachedError(Exception):
    """Stops a forward pass at the layer whose input is wanted."""


def inputs_of(layer: nn.Module, forward: Callable[..., Any], batches: Batches) -> Batches:
    """What `layer` receives when `forward` runs on each batch, without running what follows it."""
    seen: list[Tensor] = []

    def capture(_: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        seen.append(arguments[0])
        raise _ReachedError

    for batch in map(Batch.of, batches):
        with layer.register_forward_pre_hook(capture), suppress(_ReachedError):
            forward(batch.windows, *batch.kinematics)
        if seen:
            yield seen.pop(), batch[1]


def first(count: int, batches: Batches) -> Batches:
    """The first batches, up to about `count` windows: a sample, as batches come shuffled."""
    for batch in map(Batch.of, batches):
        yield batch
        count -= len(batch.windows)
        if count <= 0:
            return


def collect(batches: Batches) -> tuple[Tensor, Tensor]:
    inputs, labels = zip(*batches)
    return torch.cat(inputs), torch.cat(labels)
