"""The score of a series of files, in order of time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from gearzoo.analysis import plots
from gearzoo.core.errors import UserError
from gearzoo.core.files import check_replaceable, write_bytes
from gearzoo.inference.predict import Diagnosis

_STAMP = re.compile(r"((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)(?:\D{0,2}(\d\d)\D?(\d\d)(?:\D?(\d\d))?)?")
_MARK = b"gearzoo trend"


def check_target(out: Path) -> None:
    if out.suffix.lower() != ".png":
        raise UserError("The trend is a picture. Give --trend a name that ends in .png.")
    check_replaceable(out, "a trend", lambda path: _MARK in path.read_bytes()[:1000])


def in_order(files: Sequence[str]) -> tuple[list[int], list[Any], str]:
    """The files' order, each one's place on the axis, and what decided them.

    Names come before modification times, which copying resets.
    """
    stamps, numbers = [_stamp(file) for file in files], range(len(files))
    if all(stamps):
        order = sorted(numbers, key=lambda n: (stamps[n], _natural(files[n])))
        return order, [stamps[n] for n in order], "the time in the file's name"
    series = len({re.sub(r"\d+", "", file) for file in files}) == 1
    if series or not all(Path(file).is_file() for file in files):
        order = sorted(numbers, key=lambda n: _natural(files[n]))
        return order, list(range(1, len(files) + 1)), "files in the order of their names"
    times = [datetime.fromtimestamp(Path(file).stat().st_mtime) for file in files]
    order = sorted(numbers, key=lambda n: (times[n], _natural(files[n])))
    return order, [times[n] for n in order], "the time at which the file was last changed"


def plot_trend(rows: Sequence[Diagnosis], out: Path) -> None:
    scored = [row for row in rows if row.get("score") is not None]
    if not scored:
        raise UserError("No file could be scored, so there is no trend to draw.")
    order, places, rule = in_order([row["file"] for row in scored])
    with plots.style():
        figure = Figure(figsize=(8, 3.2), layout="constrained")
        axes = figure.subplots()
        axes.plot(places, [scored[n]["score"] or 0 for n in order], marker="o", markersize=3)
        axes.axhline(1, color="#a33", linestyle="--", linewidth=1, label="threshold")
        if isinstance(places[0], datetime):
            axes.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]
        axes.set(xlabel=rule, ylabel="score", title=scored[0]["model"])
        axes.legend()
        write_bytes(out, plots.png(figure, software=_MARK.decode()))


def _stamp(file: str) -> datetime | None:
    for found in reversed(list(_STAMP.finditer(file))):
        with suppress(ValueError):
            return datetime(*(int(part or 0) for part in found.groups()))  # type: ignore[arg-type]
    return None


def _natural(name: str) -> list[str]:
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
