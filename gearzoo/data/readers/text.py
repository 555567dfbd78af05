"""Delimited text as instruments and spreadsheets write it, read a block at a time."""

import io
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.data.readers import cells
from gearzoo.data.readers.layout import COMMENT, SAMPLE_LINES, Kind, Layout, find_layout
from gearzoo.data.readers.rates import stated_rate
from gearzoo.data.readers.table import Column, Role, Table, array_table

MAX_TEXT_BYTES = 2**28
_BLOCK_CHARACTERS = 2**22
_MOST_FOOTER_LINES, _MOST_UNLABELLED_SUMMARIES = 30, 6
#: A row with more numbers than this is a signal, and not one sample of many sensors.
_LONG_ROW = 64


def decoded(stream: IO[bytes]) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace")


def read_text(source: str, text: IO[str]) -> Table:
    blocks = _blocks(text)
    block = next(blocks, "")
    if "\0" in block[:1000]:
        raise UserError(f"{source} is UTF-16 or binary, not UTF-8 text. Save it as UTF-8 CSV.")
    if not block.strip():
        raise UserError(f"{source} is empty. Copy it again or leave it out.")
    layout = find_layout(source, block.split("\n", SAMPLE_LINES)[:SAMPLE_LINES])
    body = _Body(source, layout)
    block = block.split("\n", layout.first)[-1]
    for following in blocks:
        if len(following) < _BLOCK_CHARACTERS and following.count("\n") <= _MOST_FOOTER_LINES:
            block += following
        else:
            body.add(block)
            block = following
    lines = block.rstrip().rsplit("\n", _MOST_FOOTER_LINES)
    notes = []
    while len(lines) > 1 and layout.is_footer(lines[-1]):
        if line := lines.pop().strip(cells.SEPARATORS):
            notes.append(f"the line '{line[:40]}' below the numbers")
    body.add("\n".join([*lines, ""]))
    columns, rate = body.columns(), stated_rate(layout.settings)
    if len(columns) > _LONG_ROW and not any(column.name for column in columns):
        rows = np.stack([column.values for column in columns], 1)
        return (
            array_table(source, rows, rate) if len(rows) == 1 else Table(columns, rate, array=rows)
        )
    if count := _summary_rows(columns):
        notes.append(f"the last {count} row(s), which sum up the others")
        columns = [Column(c.values[:-count], c.name, c.unit, c.words, c.role) for c in columns]
    return Table(columns, rate, notes=notes)


def _blocks(text: IO[str]) -> Iterator[str]:
    while block := text.read(_BLOCK_CHARACTERS):
        block += text.readline()
        if not block.isascii():
            block = unicodedata.normalize("NFKC", block).replace("\N{MINUS SIGN}", "-")
        yield block


class _Body:
    """The rows below the header, column by column."""

    def __init__(self, source: str, layout: Layout) -> None:
        self._source, self._layout, self._line = source, layout, layout.first + 1
        self._readers: dict[int, Callable[[Any], NDArray[Any]]] = {}
        for place, kind in enumerate(layout.kinds):
            if kind == Kind.NUMBER:
                self._readers[place] = cells.Numbers(layout.delimiter)
            elif kind != Kind.EMPTY:
                self._readers[place] = cells.seconds_of_day if kind == Kind.TIME else cells.Words()
        # Byte arrays grow in place, so no column is ever held twice.
        self._values = {place: bytearray() for place in self._readers}
        self._least = 1 + max(p for p, kind in enumerate(layout.kinds) if kind == Kind.NUMBER)

    def add(self, block: str) -> None:
        try:
            line_ends = self._add(block)
        except cells.AmbiguousNumberError as error:
            raise UserError(
                f"{self._source}: '{error}' can have a decimal comma or a thousands separator. "
                "Export the numbers without thousands separators, and with a decimal point."
            ) from error
        except ValueError as error:
            raise self._first_bad_line(block) from error
        self._line += line_ends

    def columns(self) -> list[Column]:
        columns = []
        for place, reader in self._readers.items():
            name, unit, raw = (
                self._layout.names[place],
                self._layout.units[place],
                self._values[place],
            )
            if isinstance(reader, cells.Words):
                columns.append(Column(np.frombuffer(raw, np.uint8), name, words=reader.words))
            elif isinstance(reader, cells.Numbers):
                columns.append(Column(np.frombuffer(raw), name, unit))
            else:
                columns.append(Column(np.frombuffer(raw), name, "s", role=Role.CLOCK))
        return columns

    def _add(self, block: str) -> int:
        """Returns how many line ends the block has."""
        kinds = self._layout.kinds
        spaced_numbers = self._layout.delimiter is None and set(kinds) == {Kind.NUMBER}
        if spaced_numbers and len(aligned := cells.aligned_numbers(block)) == len(kinds):
            for place, values in enumerate(aligned):
                self._keep(place, values)
            return len(aligned[0])
        if "#" in block:
            block = "\n".join("" if COMMENT.match(line) else line for line in block.split("\n"))
        lines = pc.split_pattern(pa.array([block]), "\n").flatten()
        line_ends, filled = (
            len(lines) - 1,
            pc.not_equal(pc.ascii_ltrim(lines, cells.SEPARATORS + '"'), ""),
        )
        # Usually only the last line is empty, and a slice copies nothing.
        count = filled.true_count
        lines = lines[:count] if filled[:count].true_count == count else lines.filter(filled)
        rows = cells.split_lines(lines, self._layout.delimiter, quoted='"' in block)
        offsets, flat = np.asarray(rows.offsets), rows.values
        counts = np.diff(offsets)
        longer = np.flatnonzero(counts > len(kinds))
        if (counts < self._least).any() or not all(
            self._may_be_longer(rows[n].as_py(), n == 0) for n in longer
        ):
            raise ValueError("the columns changed")
        for place, reader in self._readers.items():
            lacking = counts <= place if place >= self._least else None
            found = pc.take(flat, pa.array(offsets[:-1] + place, mask=lacking), boundscheck=False)
            self._keep(place, reader(found.fill_null("") if found.null_count else found))
        return line_ends

    def _keep(self, place: int, values: NDArray[Any]) -> None:
        if self._layout.kinds[place] == Kind.NUMBER and not np.isfinite(values).all():
            raise ValueError("a number is not finite")
        self._values[place] += values.data

    def _may_be_longer(self, row: Sequence[str], is_first: bool) -> bool:
        """Remarks may follow a row, and the first row may carry the file's statistics."""
        extra = row[len(self._layout.kinds) :]
        is_first = is_first and self._line == self._layout.first + 1
        return is_first or not any(cells.NUMBER.fullmatch(cell.strip()) for cell in extra)

    def _first_bad_line(self, block: str) -> UserError:
        """Parsing failed: find out where, at leisure."""
        kinds = self._layout.kinds
        for number, line in enumerate(block.split("\n"), start=self._line):
            row = [] if COMMENT.match(line) else cells.split_line(line, self._layout.delimiter)
            if row and (
                len(row) < self._least or not self._may_be_longer(row, number == self._line)
            ):
                return UserError(
                    f"{self._source}: row {number} ('{line.strip()[:40]}') has {len(row)} value(s) "
                    f"where the others have {len(kinds)}. The file is truncated, lacks a value or "
                    "has text among its numbers: repair or remove that row."
                )
            for cell, kind in zip(row, kinds):
                if kind == Kind.NUMBER and not _is_finite(cell):
                    shown = f"'{cell[:40]}'" if cell else "an empty cell"
                    return UserError(
                        f"{self._source}: row {number} holds {shown} where a finite number belongs "
                        "(no NaN, infinity or text). Repair the file or leave it out."
                    )
        return UserError(f"{self._source} could not be read as numbers. Export it as plain CSV.")


def _is_finite(cell: str) -> bool:
    exponent = cell.lower().partition("e")[2]
    return bool(cells.NUMBER.fullmatch(cell)) and int(exponent or 0) <= 308


def _summary_rows(columns: Sequence[Column]) -> int:
    """How many rows at the end begin with each column's sum or mean, under no label."""
    numeric = [c.values for c in columns if c.words is None and not c.role]
    if len(numeric[0]) < 10 * _MOST_UNLABELLED_SUMMARIES:
        return 0
    tail = _MOST_UNLABELLED_SUMMARIES
    sums = np.array([values[:-tail].sum() for values in numeric])
    spreads = np.array([values[:-tail][:4096].std() for values in numeric])
    for count in range(tail, 0, -1):
        row, above = np.array([values[-count] for values in numeric]), len(numeric[0]) - count
        summed = abs(row - sums) <= 1e-4 * spreads + 1e-6 * abs(sums)
        if spreads.any() and (summed.all() or (abs(row - sums / above) <= 1e-5 * spreads).all()):
            return count
        sums += row
    return 0
