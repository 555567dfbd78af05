"""The training step: eager, in bfloat16, or replayed as a CUDA graph."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier

Step = Callable[..., tuple[Tensor, Tensor]]


class TrainingStep:
    """Gives a batch's mean loss and its scores, as fast as the recipe and the hardware allow."""

    def __init__(self, model: "Classifier", *batch: Tensor) -> None:
        self._model, recipe = model, model.recipe
        self._in_bfloat16 = recipe.mixed_precision and bfloat16_works(model, model.step, *batch)
        graphs = recipe.cuda_graph and batch[0].is_cuda and _is_plain_loop(model)
        self._graph = GraphedStep(model, self._eager, *batch) if graphs else None
        self._replayed = False

    def __call__(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        self._replayed = bool(self._graph and self._graph.fits(batch[0]))
        return (self._graph if self._graph and self._replayed else self._eager)(*batch)

    def restore_gradients(self) -> bool:
        """After a replay, which has run the backward pass already. Returns whether it was one."""
        if self._graph and self._replayed:
            self._graph.backward()
        return self._replayed

    def _eager(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        with bfloat16(batch[0].device) if self._in_bfloat16 else nullcontext():
            losses, scores = self._model.step(*batch)
        return losses.mean(), scores


def _is_plain_loop(model: "Classifier") -> bool:
    try:
        trainer = model.trainer
    except RuntimeError:  # The user's own loop calls the step.
        return False
    return (
        trainer.world_size == trainer.accumulate_grad_batches == 1
        and trainer.precision == "32-true"
    )


def bfloat16(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


@torch.no_grad()
def bfloat16_works(model: nn.Module, step: Step, *batch: Tensor) -> bool:
    """Whether the hardware has bfloat16, and gets this model's convolutions right in it.

    On processors with AMX, torch 2.11 silently gives wrong outputs for some shapes, such as 8
    channels into 96. So each convolution is compared with float32 before training starts.
    """
    windows = batch[0]
    if windows.is_cuda:
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if not (windows.is_cpu and torch.cpu._is_avx512_bf16_supported()):
        return False  # Emulation is far slower than float32.
    agreements = []

    def compare(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        with torch.autocast("cpu", enabled=False):
            exact = layer.forward(inputs[0].float())
        agreements.append(bool((output - exact).norm() <= 0.05 * exact.norm()))

    with ExitStack() as hooks, _rehearsal(model, windows.device), bfloat16(windows.device):
        for layer in model.modules():
            if isinstance(layer, nn.Conv1d | nn.Conv2d):
                hooks.enter_context(layer.register_forward_hook(compare))
        step(*batch)
    return all(agreements)


@contextmanager
def _rehearsal(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Steps in this block leave no trace in batch norm's statistics or the random state."""
    buffers = [buffer.clone() for buffer in model.buffers()]
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        yield
    for buffer, before in zip(model.buffers(), buffers):
        buffer.copy_(before)


class GraphedStep:
    """Replays `step` and its backward pass, and leaves the gradients on the model's parameters.

    These networks are so small that launching their kernels one by one takes most of the time.
    """

    def __init__(self, model: nn.Module, step: Step, *batch: Tensor) -> None:
        self._batch = [tensor.clone() for tensor in batch]
        self._parameters = [p for p in model.parameters() if p.requires_grad]
        model.zero_grad()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), _rehearsal(model, batch[0].device):
            for _ in range(2):  # Libraries choose kernels and allocate on their first calls.
                step(*self._batch)[0].backward()
                model.zero_grad()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            loss, scores = step(*self._batch)
            loss.backward()
        self._results = loss.detach(), scores.detach()
        self._gradients = [parameter.grad for parameter in self._parameters]

    def fits(self, windows: Tensor) -> bool:
        return windows.shape == self._batch[0].shape

    def __call__(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        for held, tensor in zip(self._batch, batch):
            held.copy_(tensor)
        self._graph.replay()
        return self._results[0].clone(), self._results[1].clone()

    def backward(self) -> None:
        for parameter, gradient in zip(self._parameters, self._gradients):
            parameter.grad = gradient
