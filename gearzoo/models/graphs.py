"""A training step as a CUDA graph: these networks are so small that launching kernels dominates."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class GraphedStep:
    """Replays `step` and its backward pass, and leaves the gradients on the model's parameters."""

    def __init__(self, model: nn.Module, step: Step, windows: Tensor, labels: Tensor) -> None:
        self._windows, self._labels = windows.clone(), labels.clone()
        self._parameters = [p for p in model.parameters() if p.requires_grad]
        buffers = [buffer.clone() for buffer in model.buffers()]
        model.zero_grad()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([windows.device]), torch.cuda.stream(stream):
            for _ in range(2):  # Libraries choose kernels and allocate on their first calls.
                step(self._windows, self._labels)[0].backward()
                model.zero_grad()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream):
            loss, scores = step(self._windows, self._labels)
            loss.backward()
        self._results = loss.detach(), scores.detach()
        self._gradients = [parameter.grad for parameter in self._parameters]
        for buffer, before in zip(model.buffers(), buffers):
            buffer.copy_(before)  # The trial steps must not count in batch norm's statistics.

    def fits(self, windows: Tensor) -> bool:
        return windows.shape == self._windows.shape

    def __call__(self, windows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        self._windows.copy_(windows)
        self._labels.copy_(labels)
        self._graph.replay()
        return self._results[0].clone(), self._results[1].clone()

    def backward(self) -> None:
        for parameter, gradient in zip(self._parameters, self._gradients):
            parameter.grad = gradient
