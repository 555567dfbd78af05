"""Rows as CSV and Markdown, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

Row = dict[str, object]
Rows = Sequence[Mapping[str, object]]


def columns_of(rows: Rows) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row))


def printable(value: object) -> str:
    """Users' text without the codes that would steer a terminal."""
    return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))


def percent(fraction: float | None) -> str:
    return "n/a" if fraction is None else f"{100 * fraction:.2f}"


def interval(bounds: Sequence[float] | None) -> str:
    return " to ".join(map(percent, bounds)) if bounds else "n/a"


def to_csv(rows: Rows) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    columns = columns_of(rows)
    writer.writerow(map(_spreadsheet_cell, columns))
    writer.writerows([_spreadsheet_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def to_markdown(rows: Rows) -> str:
    columns = columns_of(rows)
    lines = [
        map(_markdown_cell, columns),
        ["---"] * len(columns),
        *([_markdown_cell(row.get(column)) for column in columns] for row in rows),
    ]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _spreadsheet_cell(value: object) -> object:
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    if not isinstance(value, str):
        return value
    text = value.replace("\r", "\n")  # The writer would not quote a lone carriage return.
    return f"'{text}" if re.match(r"\s*[=+\-@]|\t", text) else text


def _markdown_cell(value: object) -> str:
    text = "" if value is None else " ".join(str(value).split())
    return re.sub(r"[\\`*\[\]<>|&]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)
