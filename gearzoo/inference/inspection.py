"""`gearzoo inspect`: what is read from a file, a folder or a manifest."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from gearzoo.config.overrides import Overrides, parse_overrides, section
from gearzoo.config.schema import build
from gearzoo.core.errors import UserError, unknown
from gearzoo.data.class_folders import read_class_folders
from gearzoo.data.corpus import load_corpus, set_aside
from gearzoo.data.folders import unpacked
from gearzoo.data.listing import recordings_at
from gearzoo.data.opening import segments_of
from gearzoo.data.recording import Recording
from gearzoo.data.selection import FileSettings
from gearzoo.data.units import find_units


class Inspected(TypedDict, total=False):
    file: str
    #: One entry per sensor: its name, or else its number.
    channels: list[str | int]
    samples: int
    sample_rate: float | None
    rate_source: str | None
    #: The columns that are not read, each with the reason.
    set_aside: list[dict[str, str]]
    notes: list[str]
    segments: int
    # In a dataset.
    label: str
    split: str
    conditions: dict[str, str]
    #: Stands for all of the above, on a file or a dataset that cannot be used.
    error: str


def inspect(paths: Iterable[str | Path] | str | Path, overrides: Overrides = ()) -> list[Inspected]:
    """A row for each file: its sensors, the columns set aside, its samples and its rate.

    Args:
        paths: Files, folders, archives or manifests.
        overrides: `data.sample_rate`, `data.variable`, `data.channels` or `data.segments`.

    Example:
        >>> (row,) = gearzoo.inspect("new.csv")
        >>> row["channels"], row["sample_rate"]
        (['input', 'output'], 12800.0)
    """
    tree = parse_overrides(overrides)
    if others := set(tree) - {"data"}:
        raise unknown("key", min(others), ["data.*"])
    settings = build(FileSettings, section(tree, "data"), "data.")
    paths = [paths] if isinstance(paths, str | Path) else list(paths)
    if not paths:
        raise UserError("There is nothing to inspect. Name a file, a folder or a manifest.")
    return [row for path in paths for row in _inspect(Path(path).expanduser(), settings)]


def _inspect(path: Path, settings: FileSettings) -> Iterator[Inspected]:
    try:
        recordings = recordings_at(path)
        if (
            not any(row.label for row in recordings)
            and len({row.path and row.path.parent for row in recordings}) > 1
        ):
            try:
                recordings = read_class_folders(unpacked(path))
            except UserError as error:  # Its files may be readable all the same.
                yield {"file": str(path), "error": str(error)}
        rows = [_row(recording, settings) for recording in recordings]
        try:
            if any(row.label for row in recordings) and not any("error" in row for row in rows):
                _as_dataset(recordings, rows, settings)
        finally:
            yield from rows
    except UserError as error:
        yield {"file": str(path), "error": str(error)}


def _row(recording: Recording, settings: FileSettings) -> Inspected:
    row, selection = Inspected(file=recording.title(0)), settings.selection()
    try:
        parts = segments_of(recording, settings.variable, settings.segments)
        signal = selection.pick(selection.open(parts[0], keep=bool(recording.label)))
        for _ in signal.blocks():  # Refuses NaN.
            pass
        row |= {
            "channels": [signal.title(column) for column in signal.channels],
            "samples": len(signal),
            "sample_rate": signal.sample_rate,
            "rate_source": signal.rate.source if signal.rate else None,
            "set_aside": [{"column": title, "reason": why} for title, why in set_aside(signal)],
            "notes": [f"Passed over {note}." for note in signal.notes],
        }
    except UserError as error:
        return row | {"error": str(error)}
    if settings.segments:
        row["segments"] = len(parts)
    if recording.label:
        conditions = {name: str(value) for name, value in recording.conditions.items()}
        row |= {"label": recording.label, "conditions": conditions}
    return row | {"split": recording.split} if recording.split else row


def _as_dataset(files: Sequence[Recording], rows: list[Inspected], settings: FileSettings) -> None:
    """Read the files together, as training would, and note what that changes."""
    parts = [segments_of(file, settings.variable, settings.segments) for file in files]
    table, owners = zip(*((part, row) for found, row in zip(parts, rows) for part in found))
    corpus = load_corpus(table, settings.selection())
    find_units(table, corpus, set(range(len(table))))
    for row in rows:
        if (
            row["sample_rate"]
            and corpus.sample_rate
            and abs(row["sample_rate"] / corpus.sample_rate - 1) >= 1e-3
        ):
            row["notes"].append(f"Training resamples it to {corpus.sample_rate:g} Hz.")
    for one, other, _ in corpus.overlaps:
        note = f"It shares samples with {owners[one]['file']}, and stays on the same side."
        if note not in owners[other]["notes"]:
            owners[other]["notes"].append(note)
