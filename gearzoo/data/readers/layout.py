"""Finding the table in a text: its delimiter, its first row, and the names above it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise

from gearzoo.core.errors import UserError
from gearzoo.data.readers.cells import NUMBER, SEPARATORS, TIME_OF_DAY, split_line
from gearzoo.data.readers.rates import names_rate
from gearzoo.data.readers.roles import is_unit

SAMPLE_LINES = 400
#: A spreadsheet's errors, such as #DIV/0!, are no comments: skipping them would drop samples.
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")
_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|#?n/?a|null|none|#[a-z/0]+[!?]", re.IGNORECASE)
_COMMA_DECIMAL = re.compile(r"[-+]?\d+(,\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_MEASURE = re.compile(r"[-+(]?\d+([.,]\d+)?(e[-+]?\d+)? ?[^\d\s][^\s:]{0,6}", re.IGNORECASE)
_SUMMARY = re.compile(
    r"(grand )?(total|summe?|mean|average|avg|median|min(imum)?|max(imum)?|rms|peak|count"
    r"|st(andar)?d\.? ?(dev(iation)?)?|mittelwert|gesamt)s?:?",
    re.IGNORECASE,
)
_MOST_SETTINGS_LIKE_ROWS = 20
Row = list[str]


class NoNumbersError(UserError):
    """The file is prose, and so no recording."""


class Kind(Enum):
    NUMBER = auto()
    TIME = auto()
    TEXT = auto()
    EMPTY = auto()


@dataclass(frozen=True)
class Layout:
    #: None stands for runs of spaces.
    delimiter: str | None
    kinds: tuple[Kind, ...]
    #: How many lines stand above the numbers.
    first: int
    names: Row
    units: Row
    #: The text above and beside the numbers.
    settings: list[str]

    def is_footer(self, line: str) -> bool:
        """Whether a line at the end is a summary or a remark, and not a damaged row."""
        row = split_line(line, self.delimiter)
        opening = next((cell for cell in row if cell), "")
        if _is_summary(row) or not opening or COMMENT.match(line):
            return True
        worded = _kind(opening) == Kind.TEXT and re.search(r"[^\W\d]{3}", opening)
        return bool(worded) and not _fits(row, self.kinds)


def find_layout(source: str, head: Sequence[str]) -> Layout:
    filled = [line for line in head if line.strip(SEPARATORS) and not COMMENT.match(line)]
    sample = filled[len(filled) // 2 :]
    delimiter = _find_delimiter(source, sample, filled)
    rows = [[] if COMMENT.match(line) else split_line(line, delimiter) for line in head]
    body = [row for row in rows if row][len(filled) // 2 :]
    shapes = Counter(tuple(map(_kind, row)) for row in body)
    kinds = shapes.most_common(1)[0][0] if shapes else ()
    if Kind.NUMBER not in kinds or sum(_fits(row, kinds) for row in body) * 2 <= len(body):
        raise NoNumbersError(
            f"{source} has no table of numbers in its first {SAMPLE_LINES} lines. "
            "Export plain numbers like -1234.5, with no brackets or units, or leave the file out."
        )
    for place in (place for place, kind in enumerate(kinds) if kind == Kind.TEXT):
        measures = {row[place] for row in body if row[place:] and _MEASURE.fullmatch(row[place])}
        if len(measures) > max(8, len(body) / 10):
            raise UserError(
                f"{source} has a column of numbers with text in them, such as '{min(measures)}'. "
                "Export plain numbers, and put the unit in the header."
            )
    first = _first_row(rows, kinds, body)
    above = [line.lstrip("#% ") for line in head[:first] if line.strip(SEPARATORS)]
    titles = [split_line(line, delimiter) for line in above]
    # An oscilloscope writes its settings beside the numbers, or below their names.
    beside = [row[: kinds.index(Kind.NUMBER)] for row in rows[first:] if kinds[0] == Kind.EMPTY]
    below = [pair for upper, lower in pairwise(titles) for pair in zip(upper, lower)]
    settings = [*above, *("\t".join(cells) for cells in beside if any(cells))]
    settings += [
        f"{name}: {value}" for name, value in below if names_rate(name) and NUMBER.fullmatch(value)
    ]
    return Layout(delimiter, kinds, first, *_names_and_units(titles, kinds, delimiter), settings)


@lru_cache(maxsize=2**12)
def _kind(cell: str) -> Kind:
    if NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell):
        return Kind.NUMBER
    return Kind.TIME if re.search(TIME_OF_DAY, cell) else Kind.TEXT if cell else Kind.EMPTY


def _fits(row: Row, kinds: Sequence[Kind]) -> bool:
    """A gap among numbers fits too: it is an error to report, and no reason to skip the row."""
    found = [*map(_kind, row), *[Kind.EMPTY] * len(kinds)]
    pairs = [(is_, ought) for is_, ought in zip(found, kinds) if ought in (Kind.NUMBER, Kind.TIME)]
    return (
        all(is_ in (ought, Kind.EMPTY) for is_, ought in pairs)
        and any(is_ == Kind.NUMBER for is_, _ in pairs)
        and len(row) > max(place for place, kind in enumerate(kinds) if kind == Kind.NUMBER)
    )


def _is_summary(row: Row) -> bool:
    return any(_SUMMARY.fullmatch(cell) for cell in row)


def _first_row(rows: list[Row], kinds: tuple[Kind, ...], body: list[Row]) -> int:
    fitting = [n for n, row in enumerate(rows) if _fits(row, kinds) and not _is_summary(row)]
    fitting = fitting or [n for n, row in enumerate(rows) if _fits(row, kinds)]
    filled = [place for place, kind in enumerate(kinds) if kind != Kind.EMPTY]
    # Settings above the header may look like rows, as `Serial,48211` does.
    for number in range(fitting[0], fitting[: _MOST_SETTINGS_LIKE_ROWS + 1][-1]):
        row = rows[number]
        worded = len(row) >= len(kinds) and all(_kind(row[place]) == Kind.TEXT for place in filled)
        if worded and len(filled) > 1 and row not in rows[:number]:
            fitting = [n for n in fitting if n > number]
    first = fitting[0]
    if 0 < first < 3 and all(len(row) == len(kinds) for row in rows[:first]):
        words = [cell for cell in rows[first - 1] if not NUMBER.fullmatch(cell)]
        if len(words) == 1 < len(kinds) and re.search(r"\d[.,]\d", words[0]):
            return (
                first - 1
            )  # A first row with a spoilt number is an error, and no setting to skip.
    leading = fitting[: min(_MOST_SETTINGS_LIKE_ROWS, len(fitting) // 4 + 1)]
    samples = (n for n in leading if not _is_heading(rows[n], kinds, body, n == first))
    return next(samples, first)


def _is_heading(row: Row, kinds: tuple[Kind, ...], body: list[Row], is_first: bool) -> bool:
    """Whether a row of numbers is a header or a setting, as the rows below it show."""
    places = [place for place, kind in enumerate(kinds) if kind == Kind.NUMBER and row[place]]
    cells, others = [row[place] for place in places], [r for r in body if _fits(r, kinds)]
    if is_first and cells == [str(number) for number in range(len(cells))]:
        return True  # The header that pandas gives to unnamed columns.
    whole = all(cell.isdecimal() for cell in cells)
    if not whole and len(row) <= len(kinds):
        return False
    numbered = whole and len(cells) > 1 and all(int(a) + 1 == int(b) for a, b in pairwise(cells))
    for place in places:
        values = [_rough(other[place]) for other in others]
        if values == sorted(values):
            continue
        low, high = min(values), max(values)
        far = not 3 * low - 2 * high <= _rough(row[place]) <= 3 * high - 2 * low
        fractional = sum(not value.is_integer() for value in values) * 2 > len(values)
        if (far and (fractional or numbered or not whole)) or (numbered and fractional):
            return True
    return False


def _rough(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return 0.0


def _find_delimiter(source: str, sample: list[str], filled: list[str]) -> str | None:
    for delimiter in ";\t|":
        if sum(delimiter in line for line in sample) * 2 > len(sample):
            aligned = delimiter == "\t" and all("\t\t" in line.strip() for line in sample)
            return None if aligned and len({line.count("\t") for line in filled}) > 1 else delimiter
    if sum("," in line for line in sample) * 2 <= len(sample):
        return None
    if all(re.fullmatch(r'("[^"]*" *)+', line.strip()) for line in sample):
        return None  # Every comma is inside quotes.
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


def _names_and_units(
    titles: list[Row], kinds: tuple[Kind, ...], delimiter: str | None
) -> tuple[Row, Row]:
    width, units = len(kinds), list[str]()
    blank = [""] * width
    for distance, title in enumerate(reversed(titles)):
        if delimiter is None:  # A unit in brackets belongs to the name before it.
            title = _with_units(title) if len(title) > width else title
        row = title[:width] if delimiter else title
        cells = [cell for cell in row if cell]
        if not units and distance < len(titles) - 1 and _are_units(row, titles[-distance - 2]):
            units = row
            continue
        if len(row) != width or all(map(is_unit, row)) or _is_setting(row):
            continue
        if distance < 3 or (len(set(cells)) == width > 2):
            if len(set(cells[1:])) == 1 < len(cells[1:]) and distance < len(titles) - 1:
                continue  # A setting for each channel, such as ON.
            if distance and re.match(r"time\b", titles[-1][0], re.IGNORECASE):
                row = [titles[-1][0], *row[1:]]  # A caption below the legend names the clock.
            return row, (units + blank)[:width]
    return blank, (units + blank)[:width]


def _are_units(row: Row, above: Row) -> bool:
    cells = [cell for cell in row if cell]
    known = sum(map(is_unit, cells))
    # `t,x,rpm` are names: `rpm` alone makes no row of units.
    return len(above) >= len(row) and (known == len(cells) or known > max(1, len(cells) / 2))


def _is_setting(row: Row) -> bool:
    numbers = [cell for cell in row if NUMBER.fullmatch(cell)]
    if len(row) == 1:
        return bool(numbers or re.search("[:=]", row[0]))
    if not numbers:
        return row[0].endswith((":", "="))
    counted = all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers) > 1
    return not counted or _is_summary(row) or len(numbers) == len(row)


def _with_units(title: Row) -> Row:
    return re.findall(r"\S+(?: [\[(][^\])]*[\])])?", " ".join(title))
