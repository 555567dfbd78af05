"""Results on standard output. Users' text is never taken for markup or for terminal codes."""

import json
import sys
from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gearzoo.core.tables import Row, Rows, columns_of, printable


def show_json(value: object) -> None:
    print(json.dumps(value, indent=1))


def show_table(rows: Rows, title: str | None = None) -> None:
    columns = columns_of(rows)
    table = Table(
        *(Column(_text(column), overflow="fold") for column in columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*(_text(row.get(column)) for column in columns))
    if title:
        print(f"\n{_text(title)}")
    # In a file or a pipe nothing is wrapped, so that each row stays one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def show_line(line: str) -> None:
    print(printable(line))


def show_errors(rows: Rows) -> None:
    for row in rows:
        if "error" in row:
            print(f"Error: {printable(row['error'])}", file=sys.stderr)


def short(row: Mapping[str, object]) -> Row:
    return {
        key: f"{value:.4g}" if isinstance(value, float) else value for key, value in row.items()
    }


def _text(value: object) -> Text:
    return Text(printable(value))
