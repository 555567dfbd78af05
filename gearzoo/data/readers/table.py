"""What every format's reader gives: columns as they were found, with no meaning yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError

#: The most bytes that are ever held in memory for one file.
MAX_FILE_BYTES = 2**30


class Role(StrEnum):
    SENSOR = "sensor"
    CLOCK = "clock"
    SPEED = "shaft speed"
    TACHOMETER = "tachometer"
    OTHER = "other"


@dataclass(frozen=True, eq=False)
class Column:
    #: One value a row. It may be a view of a memory-mapped file.
    values: NDArray[Any]
    name: str = ""
    unit: str = ""
    #: For text: the words that `values` are indices of. Empty if there are too many to keep.
    words: tuple[str, ...] | None = None
    #: A reader sets the role only where its format states it.
    role: Role | None = None
    reason: str = ""


@dataclass(frozen=True)
class Rate:
    #: None where the file is unclear about it, and `source` then says how.
    hertz: float | None
    source: str


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rate: Rate | None = None
    #: Turns stored integers into the signal's unit.
    scale: float = 1.0
    #: What was passed over, for `inspect` to say.
    notes: Sequence[str] = ()
    #: The array that the columns are of, as it was stored, if they are all of one.
    array: NDArray[Any] | None = None


def array_table(source: str, array: NDArray[Any], rate: Rate | None = None) -> Table:
    """An array's longer axis is time. One with three axes has segments, and so no columns."""
    array = np.atleast_1d(array.squeeze())
    if array.ndim > 3 or array.dtype.kind not in "fiu":
        raise UserError(
            f"{source} holds {array.dtype} values of shape {array.shape}. A recording is real "
            "numbers with one axis for time and at most one for channels."
        )
    if array.ndim == 3:
        return Table([], rate, array=array)
    rows = np.atleast_2d(array)
    rows = rows if rows.shape[0] < rows.shape[1] else rows.T
    return Table([Column(row) for row in rows], rate, array=array)


def typed_column(values: NDArray[Any], name: str) -> Column:
    """A column of numbers, dates, durations or text, from a format that has such types."""
    if values.dtype.kind in "Mm":
        return Column((values - values[:1]) / np.timedelta64(1, "s"), name, "s", role=Role.CLOCK)
    if values.dtype.kind in "fiub":
        return Column(values, name)
    from gearzoo.data.readers.cells import text_column

    return text_column(values, name)


def check_size(source: object, size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise UserError(
            f"{source} takes {size >> 20} MiB, and the limit for its format is {limit >> 20} MiB. "
            "Split it, or save it as .npy, which has no limit."
        )
