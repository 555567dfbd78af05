"""Windows as indices into a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


class Span(NamedTuple):
    """The samples `start:stop` of a recording."""

    recording: int
    start: int
    stop: int


@dataclass(frozen=True)
class Windows:
    recording: Indices
    start: Indices
    #: How many samples later a window may start and still lie inside its own split.
    slack: Indices

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, which: Indices) -> "Windows":
        return Windows(self.recording[which], self.start[which], self.slack[which])

    def shuffled(self) -> "Windows":
        """In a random order that is the same every time."""
        return self[np.random.default_rng(0).permutation(len(self))]


def cut(spans: Sequence[Span], window: int, stride: int) -> Windows:
    """Every window that fits in the spans, `stride` samples apart."""
    recording, first, stop = np.array(spans, dtype=np.int64).reshape(-1, 3).T
    last = stop - window
    counts = np.maximum((last - first) // stride + 1, 0)
    span = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(counts.sum()) - (np.cumsum(counts) - counts)[span]
    start = first[span] + place * stride
    return Windows(recording[span], start, np.minimum(stride - 1, last[span] - start))


def training_stride(spans: Sequence[Span], window: int) -> int:
    """A quarter window, or less where an epoch would otherwise be only a few steps long."""
    room = sum(span.stop - span.start - window for span in spans)
    return max(1, window // 32, min(window // 4, room // 2000))
