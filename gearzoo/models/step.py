"""The training step: eager, in bfloat16, or replayed as a CUDA graph."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from gearzoo.models.precision import rehearsal, training_precision

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier

Step = Callable[..., tuple[Tensor, Tensor]]


class TrainingStep:
    """Gives a batch's mean loss and its scores, as fast as the recipe and the hardware allow."""

    def __init__(self, model: "Classifier", *batch: Tensor) -> None:
        self._model, recipe = model, model.recipe
        self._precision = training_precision(model, *batch)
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
        with self._precision():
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


class GraphedStep:
    """Replays `step` and its backward pass, and leaves the gradients on the model's parameters.

    These networks are so small that launching their kernels one by one takes most of the time.
    """

    def __init__(self, model: "Classifier", step: Step, *batch: Tensor) -> None:
        self._batch = [tensor.clone() for tensor in batch]
        self._parameters = [p for p in model.parameters() if p.requires_grad]
        model.zero_grad()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream), rehearsal(model, batch[0].device):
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
