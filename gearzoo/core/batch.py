"""What a loader yields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor


@dataclass
class Batch:
    """It unpacks as `windows, labels`."""

    #: `(batch, channels, samples)`.
    windows: Tensor
    labels: Tensor | None = None
    #: For a model that takes them: the shaft's rpm `(batch,)` and the orders `(batch, orders)`.
    kinematics: tuple[Tensor, ...] = ()
    #: The speed of each window's recording, or 0 where it is not known.
    rpm: Tensor | None = None
    #: In training, the number of each window's condition.
    domain: Tensor | None = None

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        whole = Batch.of([torch.cat(column) for column in zip(*(part.tensors for part in parts))])
        speeds = [part.rpm for part in parts if part.rpm is not None]
        return replace(whole, rpm=torch.cat(speeds)) if len(speeds) == len(parts) else whole

    @classmethod
    def of(cls, batch: "AnyBatch") -> "Batch":
        """From whatever a user's own loader yields."""
        if isinstance(batch, Batch):
            return batch
        windows, *rest = [batch] if isinstance(batch, Tensor) else batch
        return cls(windows, rest[0] if rest else None, tuple(rest[1:]))

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.pair)

    def __getitem__(self, index: int) -> Tensor:
        return self.pair[index]

    @property
    def pair(self) -> tuple[Tensor, Tensor]:
        assert self.labels is not None
        return self.windows, self.labels

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The arguments of a model's `step`."""
        return *self.pair, *self.kinematics

    def to(self, device: Any, non_blocking: bool = False) -> Self:
        if self.windows.is_cpu and str(device) == "cpu":
            return self

        def moved(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(moved, value))
            return None if value is None else value.to(device, non_blocking=non_blocking)

        return replace(self, **{name: moved(value) for name, value in vars(self).items()})


AnyBatch = Batch | Sequence[Tensor] | Tensor
