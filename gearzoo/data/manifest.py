"""A CSV that lists recordings with their labels and conditions."""

import csv
import re
import unicodedata
from dataclasses import dataclass, field, replace
from pathlib import Path

from gearzoo.core.errors import UserError, unknown
from gearzoo.core.names import usual_spellings
from gearzoo.data.readers.cells import ungrouped
from gearzoo.data.readers.rates import names_rate, rate_of
from gearzoo.data.recording import Recording, Split

_ALIASES = {
    **dict.fromkeys(("path", "filename", "file_name", "filepath", "file_path"), "file"),
    "class": "label",
}
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ORDER_TITLE = re.compile(r"orders? ?\. ?(.+)", re.IGNORECASE)
_HEADER_LINES = 50
Row = dict[str, str]


class NoManifestError(UserError):
    pass


@dataclass(frozen=True)
class Listing:
    recordings: list[Recording]
    #: The component faults of each class, where they are stated.
    faults: dict[str, tuple[str, ...]] = field(default_factory=dict)


def split_named(name: str) -> Split | None:
    return _SPLITS.get(unicodedata.normalize("NFKC", name).lower().strip(". "))


def with_usual_labels(recordings: list[Recording]) -> list[Recording]:
    """Spellings of one label are one class."""
    usual = usual_spellings(row.label for row in recordings)
    return [replace(row, label=usual[row.label]) for row in recordings]


def is_manifest(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as text:
            _find_header(path, [text.readline(4096) for _ in range(_HEADER_LINES)])
    except (NoManifestError, csv.Error, OSError):
        return False
    return True


def read_manifest(path: Path) -> Listing:
    titles, rows = _read_rows(path)
    rate_column, split_column = _rate_column(path, titles), _split_column(titles, rows)
    order_columns = {n: m[1] for n, title in titles.items() if (m := _ORDER_TITLE.fullmatch(title))}
    recordings, faults = [], dict[str, tuple[str, ...]]()
    for where, row in rows.items():
        file, label = _file(where, path.parent, row), row.pop("label", "")
        split, rate = row.pop(split_column, None), row.pop(rate_column, None)
        if split and not split_named(split):
            raise UserError(f"{where}: {unknown('split', split, ['train', 'val', 'test'])}")
        hertz = _rate(where, titles[rate_column], rate) if rate else None
        conditions = {
            name: cell
            for name, cell in row.items()
            if name not in ("faults", "variable", *order_columns)
        }
        side, group = split_named(split or ""), row.get("group")
        orders = {
            order: _order(where, row[name]) for name, order in order_columns.items() if name in row
        }
        recordings.append(
            Recording(
                file,
                label,
                conditions,
                hertz,
                side,
                group,
                row.get("variable"),
                _number(row.get("rpm") or row.get("speed_rpm", "")),
                orders,
            )
        )
    recordings = with_usual_labels(recordings)
    spelled = usual_spellings(part for row in rows.values() for part in _faults(row))
    for (where, row), recording in zip(rows.items(), recordings):
        parts = tuple(sorted(spelled[part] for part in _faults(row)))
        if (
            "faults" in titles
            and recording.label
            and faults.setdefault(recording.label, parts) != parts
        ):
            raise UserError(f"{where} gives its class other faults than an earlier row does.")
    return Listing(sorted(recordings, key=lambda row: (row.label, str(row.signal))), faults)


def _read_rows(path: Path) -> tuple[dict[str, str], dict[str, Row]]:
    """Each column's title by its plain name, and each row's filled cells by where it stands."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            lines = list(text)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    above, delimiter, header, titles = _find_header(path, lines)
    reader, rows = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True), {}
    for cells in reader:
        where = f"{path}, row {above + reader.line_num}"
        row = {name: cell.strip() for name, cell in zip(header, cells) if name and cell.strip()}
        if not row or (len(row) == 1 and cells[0].startswith("#")):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(
                f"{where} has more cells than the header. Quote a cell with '{delimiter}'."
            )
        rows[where] = row
    if not rows:
        raise UserError(f"{path} lists no recordings. Add a row for each below its header.")
    return dict(zip(header, titles)), rows


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str], list[str]]:
    for number, line in enumerate(lines[:_HEADER_LINES], start=1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            plain = (unicodedata.normalize("NFKC", cell).lower() for cell in cells)
            names = [re.sub(r"\W+", "_", cell).strip("_") for cell in plain]
            names = [
                name if _ALIASES.get(name) in names else _ALIASES.get(name, name) for name in names
            ]
            if "file" in names and (
                "label" in names or _lists_files(path, lines[number : number + 1], delimiter, names)
            ):
                if len(set(filter(None, names))) < len(list(filter(None, names))):
                    raise UserError(f"{path} has two columns of one name. Rename one.")
                return number, delimiter, names, [cell.strip() for cell in cells]
    raise NoManifestError(
        f"{path} is no manifest: it has no header with the columns 'file' and 'label'. "
        "data.root is a manifest, or a folder with one subfolder per class."
    )


def _lists_files(path: Path, below: list[str], delimiter: str, names: list[str]) -> bool:
    """Without labels, only this tells a manifest from a signal whose settings name a file."""
    cells = next(csv.reader(below, delimiter=delimiter, skipinitialspace=True), [])
    try:
        return bool(_file("", path.parent, dict(zip(names, map(str.strip, cells)))))
    except (UserError, OSError, ValueError):
        return False


def _rate_column(path: Path, titles: dict[str, str]) -> str:
    found = [name for name, title in titles.items() if names_rate(title) or names_rate(name)]
    if len(found) > 1 and "sample_rate" not in found:
        raise UserError(
            f"{path}: '{titles[found[0]]}' and '{titles[found[1]]}' may each be the sample rate. "
            "Name the right one sample_rate."
        )
    return found[0] if len(found) == 1 else "sample_rate"


def _split_column(titles: dict[str, str], rows: dict[str, Row]) -> str:
    """The column named split, or else one that holds nothing but the names of splits."""
    for name in [] if "split" in titles else titles:
        sides = {split_named(row[name]) for row in rows.values() if name in row}
        named = name in ("set", "subset", "partition") and sides - {None}
        if name != "label" and (named or (None not in sides and sides - {"train"})):
            return name
    return "split"


def _required(where: str, row: Row, column: str) -> str:
    if column not in row:
        raise UserError(f"{where} has no {column}. Fill it in, or remove the row.")
    return row.pop(column)


def _file(where: str, base: Path, row: Row) -> Path:
    written = _required(where, row, "file").replace("\\", "/")
    # macOS and Windows store the same accents in different forms.
    spellings = (
        written,
        unicodedata.normalize("NFC", written),
        unicodedata.normalize("NFD", written),
    )
    files = [base / Path(spelling).expanduser() for spelling in spellings]
    if file := next(filter(Path.is_file, files), None):
        return file
    raise UserError(
        f"{where}: there is no file '{files[0]}'. Paths start at the manifest's folder."
    )


def _rate(where: str, title: str, text: str) -> float:
    name = title if names_rate(title) else re.sub(r"\W+", "_", title).strip("_")
    if hertz := rate_of(name, text) or (text.isdecimal() and rate_of(name, f"{text} Hz")):
        return hertz
    raise UserError(f"{where}: '{text}' is no clear sample rate. Write it in Hz, like 12800.")


def _number(text: str) -> float | None:
    """A positive number, which may be written `1,797`, `1797 rpm` or `29,95`."""
    text = ungrouped(re.sub(r" ?rpm$", "", unicodedata.normalize("NFKC", text).lower()))
    # No shaft is listed at 1.797 rpm with a comma.
    text = text.replace(",", "" if re.fullmatch(r"[1-9]\d?,\d{3}", text) else ".")
    return float(text) or None if re.fullmatch(r"\d+\.?\d*(e[-+]?\d)?|\.\d+", text) else None


def _order(where: str, text: str) -> float:
    if order := _number(text.replace(",", ".")):
        return order
    raise UserError(
        f"{where}: '{text}' is no order. Write how often the fault strikes a turn, like 3.585."
    )


def _faults(row: Row) -> list[str]:
    return list(filter(None, map(str.strip, row.get("faults", "").split("+"))))
