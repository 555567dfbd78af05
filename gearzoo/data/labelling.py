"""The labels that a run may see: none where it adapts, and only two where it detects anomalies."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from gearzoo.core.errors import UserError
from gearzoo.core.names import ANOMALOUS, healthy_class, name_key
from gearzoo.data.corpus import Corpus
from gearzoo.data.listing import recordings_at
from gearzoo.data.recording import Recording
from gearzoo.data.units import connected

_NO_LABEL = ("unlabelled", "unlabeled")


def with_unlabelled(table: Sequence[Recording], place: str | None) -> list[Recording]:
    """The table and the recordings at `place`. An unlabelled one has an empty label."""
    more = recordings_at(Path(place).expanduser()) if place else []
    own = [replace(r, label="") if name_key(str(r.label)) in _NO_LABEL else r for r in table]
    # A folder of them that lies among the class folders is no class.
    folder = Path(place or "").expanduser().absolute()
    own = [
        row
        for row in own
        if not (
            place
            and row.label == folder.name
            and row.path
            and row.path.absolute().is_relative_to(folder)
        )
    ]
    return own + [replace(row, label="", split=None) for row in more]


def hiding(table: Sequence[Recording], numbers: Collection[int]) -> list[Recording]:
    return [replace(row, label="") if n in numbers else row for n, row in enumerate(table)]


def every_other(table: Sequence[Recording], numbers: Sequence[int]) -> set[int]:
    """Half of these recordings, by their files' names and never by their labels."""
    files = sorted({str(table[n].path) for n in numbers})
    if len(files) < 2:
        return set(numbers[::2])
    chosen = set(files[::2])
    return {n for n in numbers if str(table[n].path) in chosen}


def healthy_or_not(table: Sequence[Recording], named: str | None) -> list[Recording]:
    """Every fault becomes `anomalous`, and keeps its own name as the condition `class`."""
    classes = list(dict.fromkeys(str(row.label) for row in table if row.label != ""))
    healthy = healthy_class(classes, named) or (classes[0] if len(classes) == 1 else None)
    if healthy in (None, ANOMALOUS):
        raise UserError(
            f"Which class is healthy? Set data.healthy to one of: {', '.join(classes)}."
        )
    return [
        replace(
            row,
            label=healthy if str(row.label) == healthy else ANOMALOUS,
            conditions={**row.conditions, "class": row.label},
        )
        if row.label != ""
        else row
        for row in table
    ]


def apart_from(numbers: Collection[int], others: Collection[int], corpus: Corpus) -> list[int]:
    """Those of these recordings that share no sample with any of the others."""
    others = set(others)
    linked = connected(len(corpus.lengths), corpus.overlaps)
    touched = {number for found in linked if not others.isdisjoint(found) for number in found}
    return [number for number in numbers if number not in touched]
