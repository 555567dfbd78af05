"""Where bfloat16 is faster than float32, and right."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache, partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier

Precision = Callable[[], AbstractContextManager[object]]


def training_precision(model: "Classifier", *batch: Tensor) -> Precision:
    """Makes the context for `model.step`: bfloat16, if the recipe asks for it and it works."""
    device = batch[0].device
    if not (model.recipe.mixed_precision and has_bfloat16(device)):
        return nullcontext
    bfloat16 = partial(torch.autocast, device.type, torch.bfloat16, cache_enabled=False)
    works = device.type == "cuda" or _convolutions_agree(model, bfloat16, *batch)
    return bfloat16 if works else nullcontext


@cache
def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulation is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@torch.no_grad()
def _convolutions_agree(model: "Classifier", precision: Precision, *batch: Tensor) -> bool:
    """On processors with AMX, torch 2.11 silently gets some shapes wrong, such as 8 into 96."""
    agreements = []

    def compare(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        with torch.autocast("cpu", enabled=False):
            exact = layer.forward(inputs[0].float())
        agreements.append(bool((output - exact).norm() <= 0.05 * exact.norm()))

    with ExitStack() as hooks, rehearsal(model, batch[0].device), precision():
        for layer in model.modules():
            if isinstance(layer, nn.Conv1d | nn.Conv2d):
                hooks.enter_context(layer.register_forward_hook(compare))
        model.step(*batch)
    return all(agreements)


@contextmanager
def rehearsal(model: "Classifier", device: torch.device) -> Iterator[None]:
    """Steps in this block leave no trace in batch norm's statistics, the random state or a log."""
    buffers = [buffer.clone() for buffer in model.buffers()]
    with torch.random.fork_rng([device] if device.type == "cuda" else []), model.unlogged():
        yield
    for buffer, before in zip(model.buffers(), buffers):
        buffer.copy_(before)
