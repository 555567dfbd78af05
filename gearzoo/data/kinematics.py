"""The shaft speed and the fault orders that go with each window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.core.files import digest
from gearzoo.core.names import name_key
from gearzoo.core.spec import DataSpec
from gearzoo.data.cache import cached
from gearzoo.data.recording import Recording
from gearzoo.data.selection import Selection
from gearzoo.data.shafts import Floats, Motion, Shaft


@dataclass(frozen=True)
class Kinematics:
    """For recordings that lie end to end, as in a corpus."""

    spec: DataSpec
    shafts: Sequence[Shaft]
    #: `(recordings, spec.orders)`, with 0 where one is not known.
    orders: NDArray[np.float32]
    offsets: NDArray[np.int64]

    def at(self, starts: NDArray[np.int64]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The mean rpm and the orders of the windows that start at these samples."""
        recording = np.searchsorted(self.offsets, starts, side="right") - 1
        ends = (starts - self.offsets[recording]) + np.array([[0], [self.spec.window]])
        joined, seconds, turns = self._joined
        if self.spec.turns:
            ends = joined.seconds_at(turns[recording] + ends * self.spec.turns / self.spec.window)
        else:
            ends = seconds[recording] + ends / (self.spec.sample_rate or 1)
        return joined.rpm(*ends).astype(np.float32), self.orders[recording]

    @property
    def fingerprint(self) -> str:
        return digest([[f"{shaft.mean_rpm:.6g}" for shaft in self.shafts], self.orders.tolist()])

    @cached_property
    def _joined(self) -> tuple[Shaft, Floats, Floats]:
        """One shaft through all recordings, and the time and turn at which each starts."""
        seconds = np.cumsum([0, *(shaft.seconds[-1] for shaft in self.shafts)])
        turns = np.cumsum([0, *(shaft.turns[-1] for shaft in self.shafts)])
        joined = Shaft(
            np.concatenate([shaft.seconds + at for shaft, at in zip(self.shafts, seconds)]),
            np.concatenate([shaft.turns + at for shaft, at in zip(self.shafts, turns)]),
        )
        return joined, seconds, turns


def order_table(
    table: Sequence[Recording], motion: Motion, names: Sequence[str], required: Sequence[str]
) -> NDArray[np.float32]:
    rows = [motion.orders_of(recording) for recording in table]
    for number, row in enumerate(rows):
        for name in required:
            if name_key(name) not in row:
                raise UserError(
                    f"The model needs the order '{name}' of {table[number].title(number)}. Give it "
                    f"with 'data.orders.{name}=ORDER', or in a manifest's column order.{name}."
                )
    keys = list(map(name_key, names))
    return np.array([[row.get(key, 0) for key in keys] for row in rows], np.float32)


def load_shafts(
    table: Sequence[Recording], selection: Selection, motion: Motion, rate: float | None
) -> list[Shaft]:
    def read() -> list[Shaft]:
        return [motion.shaft_of(row, selection.open(row, n), rate) for n, row in enumerate(table)]

    def fill(folder: Path) -> None:
        curves = [np.stack([shaft.seconds, shaft.turns]) for shaft in read()]
        np.save(folder / "curves.npy", np.concatenate(curves, 1))

    paths = [row.path for row in table if row.path]
    if len(paths) < len(table):
        return read()
    key = [selection, motion, rate, [(row.sample_rate, row.part, row.rpm) for row in table]]
    curves = np.load(cached("shafts", paths, key, fill) / "curves.npy")
    return [Shaft(*curve) for curve in np.split(curves, np.flatnonzero(curves[0] == 0)[1:], 1)]
