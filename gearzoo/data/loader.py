"""Batches as one gather from the corpus, with no per-window Python."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gearzoo.core.batch import Batch
from gearzoo.core.spec import DataSpec
from gearzoo.data.augment import Augmentation
from gearzoo.data.kinematics import Kinematics


def evaluation_batch(spec: DataSpec) -> int:
    """As many windows as keep a network's activations in the processor's cache."""
    return max(4, 2**18 // (spec.window * spec.channels))


@dataclass(frozen=True)
class ByRecording:
    """Values of the recordings in a corpus, by the fields of `Batch` that they fill."""

    offsets: NDArray[np.int64]
    columns: Mapping[str, NDArray[Any]]

    def at(self, starts: Tensor) -> dict[str, Tensor]:
        recording = np.searchsorted(self.offsets, starts.numpy(), side="right") - 1
        return {name: torch.from_numpy(values[recording]) for name, values in self.columns.items()}


@dataclass
class WindowLoader:
    """Yields `(windows, labels)` in a fixed order; windows are `(batch, channels, samples)`."""

    #: `(samples, channels)`, on the device where the gather should run.
    samples: Tensor
    window: int
    starts: Tensor
    labels: Tensor
    batch_size: int
    #: Each of `world_size` processes takes its own part of every batch, with no padding.
    rank: int = 0
    world_size: int = 1
    kinematics: Kinematics | None = None
    by_recording: ByRecording | None = None

    def __len__(self) -> int:
        # Batches of nearly equal size: a last batch of one window would break batch norm.
        batches = math.ceil(len(self.starts) / (self.batch_size * self.world_size))
        return max(1, min(batches, len(self.starts) // self.world_size))

    def __iter__(self) -> Iterator[Batch]:
        return self._batches(self.starts, self.labels)

    def _batches(self, starts: Tensor, labels: Tensor) -> Iterator[Batch]:
        total, channels = self.samples.shape
        rows = self.samples.as_strided(
            (total - self.window + 1, self.window * channels), (channels, 1)
        )
        mine = slice(self.rank, None, self.world_size)
        extras = (
            map(torch.from_numpy, self.kinematics.at(starts.numpy())) if self.kinematics else ()
        )
        pieces = (t.to(rows.device).tensor_split(len(self)) for t in (starts, labels, *extras))
        facts = self.by_recording.at(starts) if self.by_recording else {}
        columns = {name: t.to(rows.device).tensor_split(len(self)) for name, t in facts.items()}
        for number, (batch_starts, batch_labels, *extra) in enumerate(zip(*pieces)):
            windows = rows.index_select(0, batch_starts[mine]).view(-1, self.window, channels)
            kinematics = tuple(tensor[mine] for tensor in extra)
            own = {name: column[number][mine] for name, column in columns.items()}
            yield Batch(windows.transpose(1, 2).contiguous(), batch_labels[mine], kinematics, **own)


@dataclass(kw_only=True)
class TrainingLoader(WindowLoader):
    """Shuffles, moves each window to a fresh offset and augments, by torch's global generator."""

    slack: Tensor
    balance: bool = True
    augmentation: Augmentation = field(default_factory=Augmentation)

    def __len__(self) -> int:
        # Full batches only, so that every step has one shape; the windows left over vary by epoch.
        return max(1, len(self.starts) // (self.batch_size * self.world_size))

    def __iter__(self) -> Iterator[Batch]:
        order = self._draw()[: len(self) * self.batch_size * self.world_size]
        shift = (torch.rand(len(order), dtype=torch.float64) * (self.slack[order] + 1)).long()
        for batch in self._batches(self.starts[order] + shift, self.labels[order]):
            batch.windows = self.augmentation(batch.windows)
            yield batch

    def _draw(self) -> Tensor:
        order = torch.randperm(len(self.starts))
        if not self.balance:
            return order
        classes = [order[self.labels[order] == label] for label in self.labels.unique()]
        places = torch.arange(math.ceil(len(order) / len(classes)))
        drawn = torch.cat([members[places % len(members)] for members in classes])
        return drawn[torch.randperm(len(drawn))]
