"""Spreadsheets. A sheet is searched for its table as a text is."""

import csv
import io
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path

from gearzoo.core.errors import UserError, import_extra
from gearzoo.data.readers.layout import NoNumbersError
from gearzoo.data.readers.table import Table, check_size
from gearzoo.data.readers.text import MAX_TEXT_BYTES, decoded, read_text
from gearzoo.data.readers.variables import NoSuchVariableError

_SIGNATURES = (b"PK", b"\xd0\xcf")
_SHORTEST_SIGNAL = 32


def read_excel(path: Path, variable: str | None) -> Table:
    with path.open("rb") as stream:
        if stream.read(2) not in _SIGNATURES:  # Many instruments give their text an Excel name.
            stream.seek(0)
            return read_text(str(path), decoded(stream))
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()), MAX_TEXT_BYTES)
    tables = {}
    with import_extra("python_calamine", "formats").load_workbook(path) as book:
        names = [
            n for n in book.sheet_names if variable in (None, n) or fnmatchcase(n, variable or "")
        ]
        if not names:
            raise NoSuchVariableError(
                f"{path} has no sheet '{variable}'. Set data.variable to one of: "
                f"{', '.join(book.sheet_names)}."
            )
        for name in names:
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            if len(rows) >= _SHORTEST_SIGNAL or len(names) == 1:
                try:
                    tables[name] = read_text(f"{path}, sheet '{name}'", _as_text(rows))
                except NoNumbersError:
                    continue
    if not tables:
        raise NoNumbersError(f"{path} has no sheet with a table of numbers. Leave it out.")
    if len(tables) > 1:
        raise UserError(
            f"{path} has numbers on several sheets: {', '.join(tables)}. Choose with "
            "data.variable=SHEET, or a manifest's variable column."
        )
    return tables.popitem()[1]


def _as_text(rows: list[list[object]]) -> io.StringIO:
    text = io.StringIO()
    # The last, empty cell gives a single column a delimiter too.
    cells = ([*(_cell(value) for value in row), ""] for row in rows)
    csv.writer(text, delimiter="|", lineterminator="\n").writerows(cells)
    text.seek(0)
    return text


def _cell(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return str(value).removesuffix(".0") if whole else " ".join(str(value).split())
