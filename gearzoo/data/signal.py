"""One recording's columns with their roles, and the channels that are taken from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.data.readers.long_format import widened
from gearzoo.data.readers.rates import agreed
from gearzoo.data.readers.roles import assign_roles, rate_of_clocks, words_and_unit
from gearzoo.data.readers.table import Column, Rate, Role, Table

_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Signal:
    source: str
    columns: Sequence[Column]
    #: The columns that are read, in order. At first they are the sensors.
    channels: Sequence[Column]
    rate: Rate | None = None
    #: Turns stored integers into the signal's unit.
    scale: float = 1.0
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.columns[0].values)

    @property
    def sample_rate(self) -> float | None:
        if self.rate and not self.rate.hertz:
            raise UserError(
                f"{self.source} is unclear about its sample rate: {self.rate.source}. "
                "Give it with data.sample_rate=HZ, or in a manifest's sample_rate column."
            )
        return self.rate.hertz if self.rate else None

    @property
    def numbered(self) -> list[Column]:
        """The columns that `data.channels` counts: all but clocks and text."""
        return [c for c in self.columns if c.role != Role.CLOCK and c.words is None]

    def at_rate(self, stated: Rate | None, otherwise: float | None) -> "Signal":
        """`stated` overrules the file, and `otherwise` serves where the file is not clear."""
        if stated or (self.rate and self.rate.hertz) or not otherwise:
            return replace(self, rate=stated or self.rate)
        return replace(self, rate=Rate(otherwise, "data.sample_rate"))

    def title(self, column: Column) -> str | int:
        """A column's name, or else its number."""
        if column.name:
            return column.name
        return self.numbered.index(column) if column in self.numbered else "(unnamed)"

    def blocks(self, multiple: int = 1) -> Iterator[NDArray[np.float32]]:
        """The channels in float32 blocks of bounded size, each checked for NaN and infinity."""
        rows = max(1, _BLOCK_VALUES // len(self.channels) // multiple) * multiple
        for start in range(0, len(self), rows):
            block = np.empty((min(rows, len(self) - start), len(self.channels)), np.float32)
            with np.errstate(over="ignore"):
                for channel, column in zip(block.T, self.channels):
                    channel[:] = column.values[start : start + rows]
            if not np.isfinite(block).all():
                row, place = np.argwhere(~np.isfinite(block))[0]
                raise UserError(
                    f"{self.source}: row {start + row + 1} of the numbers holds "
                    f"{'NaN' if np.isnan(block[row, place]) else 'infinity'} in channel "
                    f"{self.title(self.channels[place])!r}. Repair the file or leave it out."
                )
            yield block if self.scale == 1 else block * np.float32(self.scale)

    def samples(self) -> NDArray[np.float32]:
        """All of the channels at once, `(samples, channels)`."""
        return np.concatenate(list(self.blocks()))


def as_signal(source: str, table: Table) -> Signal:
    if table.array is not None and table.array.ndim > 2:
        raise many_segments(source, f"an array of shape {table.array.shape}")
    rows = len(table.columns[0].values) if table.columns else 0
    if rows < 2:
        raise UserError(f"{source} holds no signal: it has {rows} row(s). Leave it out.")
    columns = assign_roles(widened(source, table.columns))
    if not any(column.role != Role.CLOCK and column.words is None for column in columns):
        raise UserError(f"{source} holds only a time or index column, and no sensor. Leave it out.")
    words, unit = words_and_unit(columns[0])
    if columns[0].role == Role.CLOCK and (
        unit in ("hz", "cpm") or {"freq", "frequency"} & {*words}
    ):
        raise UserError(f"{source} holds a spectrum, and no waveform. Export the time signal.")
    sensors = [column for column in columns if column.role == Role.SENSOR]
    rate = agreed([table.rate, rate_of_clocks(columns)])
    return Signal(source, columns, sensors, rate, table.scale, table.notes)


def many_segments(source: str, content: str) -> UserError:
    return UserError(
        f"{source} holds {content}, which may be separate segments. If so, say along which axis "
        "with data.segments=rows or data.segments=columns. If they are sensors, list them in "
        "data.channels=[...]."
    )
