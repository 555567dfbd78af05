"""LabVIEW's measurement files: .lvm text, and TDMS."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from gearzoo.core.errors import UserError, import_extra
from gearzoo.data.readers.rates import agreed, rate_of, seconds_in
from gearzoo.data.readers.table import Column, Rate, Role, Table, check_size
from gearzoo.data.readers.text import decoded, read_text
from gearzoo.data.readers.variables import Variable, choose

#: lvm_read holds every number as a Python object.
_MAX_LVM_BYTES = 2**27


def read_lvm(path: Path, variable: str | None) -> Table:
    import lvm_read

    with decoded(path.open("rb")) as text:
        is_labview = text.readline().startswith("LabVIEW Measurement")
        text.seek(0)
        if not is_labview:  # LabVIEW's "no headers" option leaves plain columns.
            return read_text(str(path), text)
        check_size(path, path.stat().st_size, _MAX_LVM_BYTES)
        # Not `lvm_read.read`, which unpickles a file beside this one whatever it is told.
        content = lvm_read.read_str(text.read())
    segments = [s for n in range(content["Segments"]) if len((s := content[n]).get("data", ()))]
    if not segments:
        raise UserError(f"{path} holds no signal: it has only headers. Leave it out.")
    first, *others = segments
    names = first["Channel names"]
    if any(segment["Channel names"] != names for segment in others):
        raise UserError(f"{path} has segments of different channels. Save each on its own.")
    if set(first.get("X_Dimension", ())) - {"Time", ""}:
        raise UserError(f"{path} holds a spectrum, and no waveform. Export the time signal.")
    columns, headers = [], content.get("X_Columns") == "Multi"
    sensors = 0
    for place, name in enumerate(names):
        values = np.concatenate([_column(segment["data"], place) for segment in segments])
        filled = np.flatnonzero(~np.isnan(values))
        if name == "X_Value":
            if len(filled) == len(values):
                columns.append(Column(values, name, "s", role=Role.CLOCK, reason="the format"))
            continue
        units = first.get("Y_Unit_Label", [])[sensors * (1 + headers) :]
        sensors += 1
        if len(filled) and name != "Comment":
            columns.append(Column(values[: filled[-1] + 1], name, units[0] if units else ""))
    return _table(path, columns, first)


def _column(rows: Any, place: int) -> Any:
    return rows[:, place] if place < rows.shape[1] else np.full(len(rows), math.nan)


def _table(path: Path, columns: list[Column], header: dict[str, Any]) -> Table:
    longest = max(len(column.values) for column in columns)
    # A channel that was sampled more slowly, such as a temperature, ends early.
    short = [column for column in columns if len(column.values) < longest]
    if any(len(column.values) > longest / 2 for column in short):
        raise UserError(f"{path} is truncated: '{short[0].name}' ends early. Copy it again.")
    columns = [column for column in columns if len(column.values) == longest]
    notes = [f"the channel '{c.name}', which has {len(c.values)} value(s)" for c in short]
    steps = [step for step in header.get("Delta_X", ()) if 0 < step != 1]  # 1 is "not set".
    # The header's step is rounded, so the X column knows better.
    timed = any(column.role == Role.CLOCK for column in columns)
    if not steps:
        columns = [column for column in columns if column.role != Role.CLOCK or _ticks(column)]
    rate = Rate(1 / min(steps), "'Delta_X'") if steps and not timed else None
    return Table(columns, rate, notes=notes)


def _ticks(clock: Column) -> bool:
    return bool(clock.values[1:2] - clock.values[:1] != 1)


def read_tdms(path: Path, variable: str | None) -> Table:
    file = import_extra("nptdms", "formats").TdmsFile.read(path)
    if file.file_status.incomplete_final_segment:
        raise EOFError("its last segment is incomplete")
    variables, settings = [], dict(file.properties)
    for group in file.groups():
        settings |= {f"{group.name}.{name}": value for name, value in group.properties.items()}
        for channel in group.channels():
            facts, place = channel.properties, f"{group.name}.{channel.name}"
            step = float(facts.get("wf_increment", 1))  # 1 is "not set".
            size = seconds_in(str(facts.get("wf_xunit_string") or "s").lower())
            rates = [Rate(1 / (step * size), "'wf_increment'")] if size and 0 < step != 1 else []
            stated = {name: rate_of(name, v) for name, v in facts.items() if name != "wf_increment"}
            rates += [Rate(hertz, f"'{name}'") for name, hertz in stated.items() if hertz]
            unit = str(facts.get("unit_string", ""))
            variables.append(
                Variable(place, channel[:], channel.name, unit, agreed(rates), group.name)
            )
    return choose(str(path), variables, settings, variable)
