"""Delimited text as instruments and spreadsheets write it. NumPy parses; this finds the layout."""

import csv
import io
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.data.signal import Signal, as_signal
from gearzoo.errors import UserError

_SAMPLE_LINES = 400
_SEPARATORS = " \t,;|"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|#?n/?a|null|none|#[a-z/0]+[!?]|", re.IGNORECASE)
#: A spreadsheet's errors, such as #DIV/0!, are no comments: skipping them would drop samples.
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")
_COMMA_DECIMAL = re.compile(r"[-+]?\d+(,\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_UNIT = re.compile(r"[\[(].*[\])]|m?s|sec|m?g|m?v|volts?|m?m/s.{0,2}|-|", re.IGNORECASE)
_STATED_RATE = re.compile(
    r"(?:sampl(?:e|ing)[ _]?(?:rate|freq\w*)|\bfs\b)(\W*k?hz)?"
    r"[^\w\n]*(\d[\d.,]*(?:e\+?\d+)?) ?(k)?",
    re.IGNORECASE,
)


class NoNumbersError(UserError):
    """The file is prose, and so no recording."""


@dataclass(frozen=True)
class Layout:
    #: None stands for runs of spaces.
    delimiter: str | None
    #: For each column, whether it holds numbers.
    numeric: tuple[bool, ...]
    #: The lines above the numbers.
    preamble: list[str]
    names: list[str]


def read_text(source: str, text: str) -> Signal:
    values, layout = read_numbers(source, text)
    names = [name for name, numeric in zip(layout.names, layout.numeric) if numeric]
    return as_signal(source, values, names, _stated_rate("\n".join(layout.preamble)))


def read_numbers(source: str, text: str) -> tuple[NDArray[np.float64], Layout]:
    """The numeric columns of a text, `(rows, columns)`."""
    if "\0" in text[:1000]:
        raise UserError(f"{source} is UTF-16 or binary, not UTF-8 text. Save it as UTF-8 CSV.")
    if not text.strip():
        raise UserError(f"{source} is empty. Copy it again or leave it out.")
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    layout = _find_layout(source, text)
    body = text.split("\n", len(layout.preamble))[-1]
    try:
        values = _parse(body, layout)
        if np.isfinite(values).all():
            return values, layout
    except ValueError:
        pass
    raise _first_bad_line(source, body, layout)


def _parse(body: str, layout: Layout) -> NDArray[np.float64]:
    delimiter = layout.delimiter
    if '"' in body:
        body = "\n".join("\t".join(_fields(line, delimiter)) for line in body.split("\n"))
        delimiter = "\t"
    lines = body.split("\n")
    if "#" in body:
        lines = [line for line in lines if not _COMMENT.match(line)]
    if any(separator in body for separator in _SEPARATORS[1:]):
        lines = [line.rstrip(_SEPARATORS) for line in lines]
    if delimiter != "," and "," in body:
        lines = [line.replace(",", ".") for line in lines]
    skipped: dict[Any, Any] = {i: len for i, numeric in enumerate(layout.numeric) if not numeric}
    values = np.loadtxt(
        lines, delimiter=delimiter, comments=None, converters=skipped or None, ndmin=2
    )
    if values.shape[1] != len(layout.numeric):
        raise ValueError("the columns changed")
    return values[:, list(layout.numeric)] if skipped else values


def _fields(line: str, delimiter: str | None) -> list[str]:
    line = line.replace("\t", " ").strip(_SEPARATORS) if delimiter is None else line
    row = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True), [])
    fields = [field.strip() for field in row]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _kinds(fields: list[str]) -> tuple[bool, ...]:
    return tuple(bool(_NUMBER.fullmatch(field) or _MISSING.fullmatch(field)) for field in fields)


def _find_layout(source: str, text: str) -> Layout:
    head = [line.rstrip("\n") for line in islice(io.StringIO(text[: 2**23]), _SAMPLE_LINES)]
    filled = [line for line in head if line.strip(_SEPARATORS) and not _COMMENT.match(line)]
    sample = filled[len(filled) // 2 :]
    delimiter = _find_delimiter(source, sample, filled)
    shapes = Counter(_kinds(_fields(line, delimiter)) for line in sample)
    numeric = shapes.most_common(1)[0][0] if shapes else ()
    if not any(numeric) or shapes[numeric] * 2 <= len(sample):
        raise NoNumbersError(
            f"{source} has no table of numbers in its first {_SAMPLE_LINES} lines. "
            "Export plain numbers like -1234.5, with no thousands separators, brackets or units, "
            "or leave the file out."
        )
    if len(filled) == 1 and len(numeric) > 64:
        raise UserError(f"{source} has its samples in one row. Save one sample per row instead.")
    rows = [_fields(line, delimiter) for line in head]
    first = next(i for i, row in enumerate(rows) if _kinds(row) == numeric)
    if 0 < first < 3 and all(len(row) == len(numeric) for row in rows[:first]):
        words = [field for field in rows[first - 1] if not _NUMBER.fullmatch(field)]
        if len(words) == 1 < len(numeric) and re.search(r"\d[.,]\d", words[0]):
            first -= 1  # A first row with a spoilt number is an error, and no setting to skip.
    counted = [name for name in rows[first] if name]
    if counted == [str(column) for column in range(len(counted))]:
        first += 1  # The header that pandas gives to unnamed columns.
    return Layout(delimiter, numeric, head[:first], _find_names(head[:first], delimiter, numeric))


def _find_delimiter(source: str, sample: list[str], filled: list[str]) -> str | None:
    for delimiter in ";\t|":
        if sum(delimiter in line for line in sample) * 2 > len(sample):
            aligned = delimiter == "\t" and all("\t\t" in line.strip() for line in sample)
            return None if aligned else delimiter
    if sum("," in line for line in sample) * 2 <= len(sample):
        return None
    words = [line.split() for line in sample]
    if not all(_COMMA_DECIMAL.fullmatch(word) for line in words for word in line):
        return ","
    if any(len(line) > 1 for line in words):
        return None
    # Lines like `12,345` are two whole numbers, or one with a decimal comma.
    header = [line for line in filled if not _COMMA_DECIMAL.fullmatch(line.strip())]
    if any(re.search(r",0\d|^\s*-0,", line) for line in sample):
        return None
    if header:
        return "," if "," in header[-1].strip(", ") or header[-1][0] in "-0123456789" else None
    raise UserError(
        f"{source}: '{sample[0].strip()}' can be two whole numbers or one with a decimal comma. "
        "Add a header line that names each column."
    )


def _find_names(preamble: list[str], delimiter: str | None, numeric: tuple[bool, ...]) -> list[str]:
    lines = [line.lstrip("#% ") for line in preamble if line.strip(_SEPARATORS)]
    for line in reversed(lines[-3:]):
        # A header may also name columns that are empty throughout, such as LabVIEW's Comment.
        names = _fields(line, delimiter)[: len(numeric) if delimiter else None]
        worded = not any(_NUMBER.fullmatch(name) for name in names)
        if len(names) == len(numeric) and worded and not all(map(_UNIT.fullmatch, names)):
            return names
    return []


def _stated_rate(preamble: str) -> float | None:
    found = _STATED_RATE.search(preamble)
    if not found:
        return None
    unit, number, kilo = found[1] or "", found[2].rstrip(".,"), found[3]
    in_kilohertz = bool(kilo) or "k" in unit.lower()
    if not in_kilohertz and re.fullmatch(r"\d{1,3}[.,]\d{3}", number):
        number = re.sub("[.,]", "", number)  # No vibration is sampled at 12.800 Hz.
    number = number.replace(",", "" if "." in number else ".")
    rate = float(number) if _NUMBER.fullmatch(number) else 0.0
    return rate * (1000 if in_kilohertz else 1) or None


def _first_bad_line(source: str, body: str, layout: Layout) -> UserError:
    """Parsing failed: find out where, at leisure."""
    for number, line in enumerate(body.split("\n"), start=len(layout.preamble) + 1):
        fields = [] if _COMMENT.match(line) else _fields(line, layout.delimiter)
        if fields and len(fields) != len(layout.numeric):
            return UserError(
                f"{source}: row {number} ('{line.strip()[:40]}') has {len(fields)} value(s) where "
                f"the others have {len(layout.numeric)}. The file is truncated, lacks a value or "
                "has text below its numbers: repair or remove that row."
            )
        for field, numeric in zip(fields, layout.numeric):
            if numeric and not (
                _NUMBER.fullmatch(field) and np.isfinite(float(field.replace(",", ".")))
            ):
                shown = f"'{field[:40]}'" if field else "an empty cell"
                return UserError(
                    f"{source}: row {number} holds {shown} where a finite number belongs (no NaN, "
                    "infinity, text or thousands separators). Repair the file or leave it out."
                )
    return UserError(f"{source} could not be read as numbers. Export it again as plain CSV.")
