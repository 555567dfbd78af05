"""What a loader yields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from torch import Tensor


@dataclass
class Batch:
    """It unpacks as `windows, labels`."""

    #: `(batch, channels, samples)`.
    windows: Tensor
    labels: Tensor | None = None
    #: For a model that takes them: the shaft's rpm `(batch,)` and the orders `(batch, orders)`.
    kinematics: tuple[Tensor, ...] = ()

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
        def moved(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=non_blocking)

        labels = None if self.labels is None else moved(self.labels)
        kinematics = tuple(map(moved, self.kinematics))
        return replace(self, windows=moved(self.windows), labels=labels, kinematics=kinematics)


AnyBatch = Batch | Sequence[Tensor] | Tensor
