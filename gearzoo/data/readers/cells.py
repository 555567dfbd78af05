"""From lines of text to cells, and from cells to numbers, a block at a time."""

import csv
import re
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gearzoo.data.readers.table import Column, Role

SEPARATORS = " \t,;|"
NUMBER = re.compile(
    r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?\d{1,3}([ '.,]\d{3})+([.,]\d+)?",
    re.IGNORECASE | re.ASCII,
)
#: Whatever the date's spelling, the time of day gives the step between rows.
TIME_OF_DAY = r"(?P<h>\d{1,2}):(?P<m>\d\d):(?P<s>\d\d?(?:[.,]\d+)?)"
_MOST_WORDS, _ALIGNMENT_LINES = 64, 256


class AmbiguousNumberError(ValueError):
    """A cell such as 1,042, in a column that shows neither decimals nor thousands."""


def split_line(line: str, delimiter: str | None) -> list[str]:
    """A line's cells, without the empty ones at its end. No delimiter stands for runs of spaces."""
    line = line.replace("\t", " ").strip(SEPARATORS) if delimiter is None else line
    row = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def split_lines(lines: Any, delimiter: str | None, *, quoted: bool) -> Any:
    """`split_line` for an Arrow array of lines."""
    if quoted:
        rows = [split_line(line, delimiter) for line in lines.to_pylist()]
        return pa.array(rows, pa.list_(pa.string()))
    if delimiter is None:
        return pc.ascii_split_whitespace(pc.ascii_trim(lines, SEPARATORS))
    return pc.split_pattern(pc.ascii_rtrim(lines, SEPARATORS), delimiter)


def aligned_numbers(block: str) -> list[NDArray[np.float64]]:
    """The columns of plain numbers printed at fixed widths, or none. No line need be split."""
    width = block.find("\n") + 1
    if not width or len(block) % width or not block.isascii():
        return []
    lines = np.frombuffer(block.encode(), np.uint8).reshape(-1, width)
    if not (lines[:, -1] == ord("\n")).all():
        return []
    filled = (lines[:_ALIGNMENT_LINES, :-1] != ord(" ")).any(0)
    ends = np.flatnonzero(filled[:-1] & ~filled[1:] & (filled.cumsum()[:-1] < filled.sum())) + 1
    if not (lines[:, ends] == ord(" ")).all():
        return []
    columns = []
    for start, stop in pairwise([0, *ends, width - 1]):
        field = np.ascontiguousarray(lines[:, start:stop])
        offsets = np.arange(len(lines) + 1, dtype=np.int32) * np.int32(stop - start)
        found = pa.StringArray.from_buffers(len(lines), pa.py_buffer(offsets), pa.py_buffer(field))
        try:
            columns.append(np.asarray(pc.cast(pc.ascii_trim(found, " "), pa.float64())))
        except pa.ArrowInvalid:
            return []
    return columns


class Numbers:
    """Reads one column's cells, and remembers whether its marks are decimal or group thousands."""

    def __init__(self, delimiter: str | None) -> None:
        self._delimiter = delimiter
        self._groups: dict[str, bool] = {}

    def __call__(self, cells: Any) -> NDArray[np.float64]:
        if self._delimiter is not None:
            cells = pc.ascii_trim_whitespace(cells)
        if self._delimiter == ";" and self._groups_thousands(cells, "."):
            cells = pc.replace_substring(cells, ".", "")
        try:
            numbers = pc.cast(cells, pa.float64())
        except pa.ArrowInvalid:
            numbers = pc.cast(self._plain(cells), pa.float64())
        return np.asarray(numbers)

    def _plain(self, cells: Any) -> Any:
        if pc.any(pc.match_substring_regex(cells, r"[ ']|[.,].*[.,]")).as_py():
            cells = pa.array([ungrouped(cell) for cell in cells.to_pylist()])
        return pc.replace_substring(cells, ",", "" if self._groups_thousands(cells, ",") else ".")

    def _groups_thousands(self, cells: Any, mark: str) -> bool:
        if mark not in self._groups:
            marked = pc.match_substring(cells, mark)
            if not pc.any(marked).as_py():
                return False
            shape = rf"^[-+]?[1-9]\d{{0,2}}\{mark}\d{{3}}$"
            could = pc.all(pc.match_substring_regex(cells.filter(marked), shape)).as_py()
            # Beside 1,042 the cell 672 shows thousands, and so does 672.5.
            hundreds = (
                could
                and pc.any(pc.match_substring_regex(cells, r"^[-+]?\d{3}$|\d{3}[.,]\d\d?$")).as_py()
            )
            if could and not hundreds and self._delimiter == mark:
                raise AmbiguousNumberError(cells.filter(marked)[0].as_py())
            self._groups[mark] = bool(hundreds)
        return self._groups[mark]


def ungrouped(cell: str) -> str:
    """A number without its thousands separators, where they cannot be a decimal mark."""
    found = re.fullmatch(r"([-+]?\d{1,3})([ '.,])(\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?", cell)
    if not found or (found[2] in ".," and len(found[3]) == 3 and not found[4]):
        return cell
    return found[1] + found[3].replace(found[2], "") + (found[4] or "").replace(",", ".")


def seconds_of_day(cells: Any) -> NDArray[np.float64]:
    """NaN where a cell holds no time."""
    parts = pc.extract_regex(cells, TIME_OF_DAY).flatten()
    hours, minutes, seconds = (
        pc.cast(pc.replace_substring(part, ",", "."), pa.float64()).to_numpy(zero_copy_only=False)
        for part in parts
    )
    return np.asarray(3600 * hours + 60 * minutes + seconds)


class Words:
    """Reads one column's cells as indices of its words, as long as there are few of them."""

    def __init__(self) -> None:
        self._indices: dict[str, int] = {}

    def __call__(self, cells: Any) -> NDArray[Any]:
        if len(self._indices) <= _MOST_WORDS:
            coded = pc.ascii_trim_whitespace(cells).dictionary_encode()
            words = coded.dictionary[: _MOST_WORDS + 1].to_pylist()
            indices = [self._indices.setdefault(word, len(self._indices)) for word in words]
            if len(self._indices) <= _MOST_WORDS:
                return np.take(np.array(indices, dtype=np.uint8), np.asarray(coded.indices))
        return np.zeros(len(cells), np.uint8)

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(self._indices) if len(self._indices) <= _MOST_WORDS else ()


def text_column(values: NDArray[Any], name: str) -> Column:
    cells = pa.array(map(str, values), pa.string())
    if re.search(TIME_OF_DAY, str(values[0])):
        return Column(seconds_of_day(cells), name, "s", role=Role.CLOCK)
    reader = Words()
    return Column(reader(cells), name, words=reader.words)
