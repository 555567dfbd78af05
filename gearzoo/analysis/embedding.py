"""What each layer makes of a sample of windows, in two dimensions."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gearzoo.core.batch import Batch
from gearzoo.models.classifier import Classifier

_MOST_LAYERS, _MOST_FEATURES, _COMPONENTS = 9, 2**15, 30


def layer_embeddings(model: Classifier, sample: Batch) -> dict[str, NDArray[Any]]:
    """t-SNE of the input and of each top-level layer's output."""
    outputs = layer_outputs(model, sample)
    names = list(outputs)
    chosen = np.unique(np.linspace(0, len(names) - 1, _MOST_LAYERS).round().astype(int))
    return {names[index]: _tsne(outputs[names[index]]) for index in chosen}


@torch.no_grad()
def layer_outputs(model: Classifier, sample: Batch) -> dict[str, Tensor]:
    outputs: dict[str, list[Tensor]] = {}

    def keep(name: str, _: nn.Module, __: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if isinstance(output, Tensor) and output.is_floating_point() and output.ndim > 1:
            flat = output.flatten(1)
            outputs.setdefault(name, []).append(
                flat[:, :: -(-flat.shape[1] // _MOST_FEATURES)].clone()
            )

    with ExitStack() as hooks:
        for name, layer in _layers(model):
            hooks.enter_context(layer.register_forward_hook(partial(keep, name)))
        for inputs in zip(*(tensor.split(32) for tensor in (sample.windows, *sample.kinematics))):
            model(*inputs)
    whole = {
        name: parts
        for name, parts in outputs.items()
        if sum(map(len, parts)) == len(sample.windows)
    }
    return {name: torch.cat(parts) for name, parts in whole.items()}


def _layers(model: Classifier) -> Iterator[tuple[str, nn.Module]]:
    yield "input", model.scale
    for name, child in model.named_children():
        if name == "net" and any(child.children()):
            for inner, layer in child.named_children():
                yield f"{inner} {type(layer).__name__}" if inner.isdigit() else inner, layer
        elif name not in ("scale", "novelty"):
            yield name, child


def _tsne(features: Tensor) -> NDArray[Any]:
    from sklearn.manifold import TSNE

    # Principal components by way of the windows' Gram matrix, which is the small side.
    centred = features - features.mean(0)
    variances, directions = torch.linalg.eigh((centred @ centred.T).double())
    if not variances[-1] > 0:
        return np.zeros((len(features), 2))
    reduced = (directions * variances.clamp(min=0).sqrt())[:, -_COMPONENTS:].numpy()
    perplexity = min(30.0, (len(features) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=400, angle=0.7, random_state=0)
    return np.asarray(tsne.fit_transform(reduced))
