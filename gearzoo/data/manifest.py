"""A CSV that lists recordings with their labels and conditions."""

import csv
import math
import re
from pathlib import Path

from gearzoo.data.recording import Recording, Split
from gearzoo.errors import UserError, unknown

_ALIASES = {
    **dict.fromkeys(("path", "filename", "file_name"), "file"),
    "class": "label",
    **dict.fromkeys(("fs", "samplerate", "sampling_rate", "sample_rate_hz"), "sample_rate"),
}
_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def split_named(name: str) -> Split | None:
    return _SPLITS.get(name.lower())


def read_manifest(path: Path) -> tuple[list[Recording], dict[str, tuple[str, ...]]]:
    """The recordings, and each class's component faults if there is a `faults` column."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    above, delimiter, header = _find_header(path, lines)
    recordings, faults = [], dict[str, tuple[str, ...]]()
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        where = f"{path}, row {above + reader.line_num}"
        row = {name: cell.strip() for name, cell in zip(header, cells) if name and cell.strip()}
        if not row or (len(row) == 1 and cells[0].startswith("#")):
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(
                f"{where} has more cells than the header. Quote a cell with '{delimiter}'."
            )
        parts = tuple(sorted(filter(None, map(str.strip, row.pop("faults", "").split("+")))))
        recordings.append(_recording(where, path.parent, row))
        if "faults" in header and faults.setdefault(recordings[-1].label, parts) != parts:
            raise UserError(f"{where} gives its class other faults than an earlier row does.")
    _check_spelling(path, {recording.label for recording in recordings})
    return sorted(recordings, key=lambda row: (row.label, str(row.signal))), faults


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:50], start=1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]
            names = [
                name if _ALIASES.get(name) in names else _ALIASES.get(name, name) for name in names
            ]
            if {"file", "label"} <= set(names):
                if len(set(filter(None, names))) < len(list(filter(None, names))):
                    raise UserError(f"{path} has two columns of one name. Rename one.")
                return number, delimiter, names
    raise UserError(
        f"{path} is no manifest: it has no header with the columns 'file' and 'label'. "
        "data.root is a manifest, or a folder with one subfolder per class."
    )


def _recording(where: str, base: Path, row: dict[str, str]) -> Recording:
    for column in ("file", "label"):
        if column not in row:
            raise UserError(f"{where} has no {column}. Fill it in, or remove the row.")
    file = base / Path(row.pop("file").replace("\\", "/")).expanduser()
    if not file.is_file():
        raise UserError(
            f"{where}: there is no file '{file}'. Paths start at the manifest's folder."
        )
    split, rate = row.pop("split", None), row.pop("sample_rate", None)
    if split and not split_named(split):
        raise UserError(f"{where}: {unknown('split', split, ['train', 'val', 'test'])}")
    label = row.pop("label")
    return Recording(file, label, row, _rate(where, rate), split_named(split or ""))


def _rate(where: str, text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d+(?:[.,]\d+)?(?:e\+?\d+)?) ?(k?)(?:hz)?", text.lower())
    ambiguous = re.fullmatch(r"\d{1,3}[.,]\d{3}( ?hz)?", text.lower())
    rate = float(found[1].replace(",", ".")) * (1000 if found[2] else 1) if found else 0.0
    if ambiguous or not 0 < rate < math.inf:
        raise UserError(f"{where}: '{text}' is no clear sample rate. Write it in Hz, like 12800.")
    return rate


def _check_spelling(path: Path, labels: set[str]) -> None:
    seen: dict[str, str] = {}
    for label in sorted(labels):
        if (twin := seen.setdefault(label.casefold(), label)) != label:
            raise UserError(f"{path} has the labels '{twin}' and '{label}'. Spell them alike.")
