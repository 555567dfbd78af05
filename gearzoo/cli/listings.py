"""What the commands that list files or entries print."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gearzoo.cli.printing import short, show_line, show_table
from gearzoo.core.tables import Row, to_csv

if TYPE_CHECKING:
    from gearzoo.cli.catalogue import Entry
    from gearzoo.inference.inspection import Inspected
    from gearzoo.inference.predict import Diagnosis

_MOST_NOTES = 10


def show_inspection(rows: Sequence["Inspected"]) -> None:
    """Files that are read alike are described once."""
    alike = defaultdict(list)
    for row in rows:
        if "error" not in row:
            alike[str([row["channels"], row["sample_rate"], row["set_aside"]])].append(row)
    for first, *others in alike.values():
        lengths = sorted({row["samples"] for row in (first, *others)})
        rate = first["sample_rate"]
        show_line(first["file"] + (f", and {len(others)} more like it" if others else ""))
        show_line(f"  Sensors:     {', '.join(map(_column, first['channels']))}")
        for aside in first["set_aside"]:
            show_line(f"  Set aside:   {aside['column']} ({aside['reason']})")
        span = f"{lengths[0]:,}" + (f" to {lengths[-1]:,}" if len(lengths) > 1 else "")
        segments = f", in each of {first['segments']} segments" if "segments" in first else ""
        show_line(f"  Samples:     {span}{segments}")
        known = f"{rate:g} Hz, from {first['rate_source']}" if rate else "no rate is known"
        show_line(f"  Sample rate: {known}")
        notes = [(row["file"], note) for row in (first, *others) for note in row["notes"]]
        for file, note in notes[:_MOST_NOTES]:
            show_line(f"  {file}: {note}" if others else f"  {note}")
        if len(notes) > _MOST_NOTES:
            show_line(f"  --json has {len(notes) - _MOST_NOTES} more notes.")
    if labelled := [row for row in rows if "label" in row]:
        counts = Counter(row["label"] for row in labelled)
        show_table([{"class": label, "files": n} for label, n in counts.items()], "Classes")
    for name in dict.fromkeys(name for row in labelled for name in row["conditions"]):
        values = list(dict.fromkeys(row["conditions"].get(name, "") for row in labelled))
        show_line(f"Condition {name}: {', '.join(values[:12])}{', ...' * (len(values) > 12)}")


def show_predictions(rows: Sequence["Diagnosis"], *, as_csv: bool) -> None:
    hidden: tuple[str, ...] = (
        ("probabilities",) if as_csv else ("probabilities", "model", "unfamiliar")
    )
    if not as_csv and not any(row.get("unfamiliar") for row in rows):
        hidden += ("nearest",)
    flat: list[Row] = [
        {k: " + ".join(v) if isinstance(v, list) else v for k, v in row.items() if k not in hidden}
        | {f"p({name})": p for name, p in row.get("probabilities", {}).items() if as_csv}
        for row in rows
    ]
    if as_csv:
        sys.stdout.write(to_csv(flat))
    elif readable := [short(row) for row in flat if "error" not in row]:
        show_table(readable, rows[0]["model"])


def show_entries(entries: Sequence["Entry"]) -> None:
    hidden = ("options", "meanings", "file", "sets")
    show_table([{k: v for k, v in entry.items() if k not in hidden} for entry in entries])
    for entry in entries:
        if "sets" in entry:
            show_table(entry["sets"], f"The sets of data={entry['name']}. Each has its own licence")


def show_options(entries: Sequence["Entry"]) -> None:
    for entry in entries:
        meanings = entry.get("meanings", {})
        rows = [
            {"key": key, "default": json.dumps(value)}
            | ({"meaning": meanings.get(key, "")} if meanings else {})
            for key, value in entry["options"].items()
        ]
        show_table(rows, f"{entry['name']}: {entry['description']}")
        if "file" in entry:
            show_line(f"From {entry['file']}")


def _column(title: str | int) -> str:
    return title if isinstance(title, str) else f"channel {title}"
