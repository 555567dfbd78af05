"""From a file or a recording to its signal."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.core.files import read_json, write_json
from gearzoo.core.threads import threads
from gearzoo.data.cache import cached, stamp
from gearzoo.data.readers import is_slow_to_read, read_table
from gearzoo.data.readers.arrays import read_array
from gearzoo.data.readers.roles import assign_roles
from gearzoo.data.readers.table import Column, Rate, Role, Table, array_table
from gearzoo.data.recording import Part, Recording
from gearzoo.data.signal import Signal, as_signal

Segments = Literal["rows", "columns"]
#: Larger files take turns, for the sake of memory.
_PARALLEL_BYTES = 2**25


def read_signal(path: Path, variable: str | None = None) -> Signal:
    return as_signal(str(path), read_table(path, variable))


def open_recording(
    recording: Recording, number: int, variable: str | None, *, keep: bool
) -> Signal:
    """With `keep`, text is parsed once, and memory-mapped from the cache after that."""
    content, title = recording.signal, recording.title(number)
    if isinstance(content, Part):
        return as_signal(title, content.read())
    if not isinstance(content, str | Path):
        return as_signal(title, read_array(title, np.asarray(content)))
    read = _from_cache if keep and is_slow_to_read(Path(content)) else read_signal
    return replace(read(Path(content), recording.variable or variable), source=title)


@contextmanager
def parsing_ahead(recordings: Sequence[Recording], variable: str | None) -> Iterator[None]:
    """Fill the cache from several cores meanwhile. A file that fails is reported when opened."""

    def parse(row: Recording) -> None:
        with suppress(UserError, OSError):
            if row.path and is_slow_to_read(row.path) and row.path.stat().st_size < _PARALLEL_BYTES:
                _from_cache(row.path, row.variable or variable)

    with threads() as pool:
        pool.map(parse, (row for row in recordings if not isinstance(row.signal, Part)))
        yield


def segments_of(
    recording: Recording, variable: str | None, axis: Segments | None
) -> list[Recording]:
    """A recording for each segment in the file, or with no `axis` the file's own."""
    if not (axis and (path := recording.path)):
        return [recording]
    variable = recording.variable or variable
    count = len(_segmented(path, stamp(path), variable, axis)[0])
    names = (
        " ".join(filter(None, [variable, axis.removesuffix("s"), str(n)])) for n in range(count)
    )
    return [
        replace(recording, signal=Part(path, name, partial(_segment, path, variable, axis, number)))
        for number, name in enumerate(names)
    ]


def _segment(path: Path, variable: str | None, axis: Segments, number: int) -> Table:
    segments, rate = _segmented(path, stamp(path), variable, axis)
    return array_table(str(path), segments[number], rate)


@lru_cache(maxsize=1)
def _segmented(
    path: Path, _: object, variable: str | None, axis: Segments
) -> tuple[NDArray[Any], Rate | None]:
    table = read_table(path, variable)
    array = table.array
    if array is None:
        columns = assign_roles(table.columns)
        numeric = [c for c in columns if c.role == Role.SENSOR or not (c.name or c.words)]
        array = np.stack([column.values for column in numeric], 1)
    segments = (
        array[None] if array.ndim == 1 else array if axis == "rows" else np.moveaxis(array, -1, 0)
    )
    if max(segments.shape[1:]) < 32:
        raise UserError(
            f"With data.segments={axis}, {path} has segments of {max(segments.shape[1:])} "
            "sample(s). Choose the other axis, or leave data.segments out."
        )
    return segments, table.rate


def _from_cache(path: Path, variable: str | None) -> Signal:
    def fill(folder: Path) -> None:
        signal = read_signal(path, variable)
        with (folder / "values.f32").open("wb") as sink, np.errstate(over="ignore"):
            for column in signal.columns:
                sink.write(column.values.astype(np.float32).data)
        columns = [[c.name, c.unit, c.words, c.role, c.reason] for c in signal.columns]
        rate = signal.rate and [signal.rate.hertz, signal.rate.source]
        write_json(folder / "facts.json", [columns, rate, signal.notes])

    entry = cached("text", [path], variable, fill)
    facts, rate, notes = read_json(entry / "facts.json")
    rows = np.memmap(entry / "values.f32", np.float32, "r").reshape(len(facts), -1)
    columns = [
        Column(row, name, unit, words and tuple(words), Role(role), reason)
        for row, (name, unit, words, role, reason) in zip(rows, facts)
    ]
    sensors = [column for column in columns if column.role == Role.SENSOR]
    return Signal(str(path), columns, sensors, rate and Rate(*rate), notes=notes)
