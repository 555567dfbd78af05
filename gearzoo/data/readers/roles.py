"""What each column of a table is, by its name, its unit and its values. It serves every format."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.data.readers.rates import clock_rate, names_rate, seconds_in
from gearzoo.data.readers.table import Column, Rate, Role

_TIME = "t|time|times|timestamp|datetime|seconds|elapsed|zeit|zeitstempel|temps|tiempo|tempo|时间"
#: Words that may stand beside a time's name without changing its unit.
_TIME_FILLER = f"{_TIME}|stamp|date|rel|relative|abs|absolute|unix|epoch|utc|in|vector|axis|sample"
_COUNTER = "n|no|nr|index|idx|sample|row|unnamed|level|count|counter|number|sequence|date"
_WORDS = {
    Role.TACHOMETER: "tach|tacho|tachometer|keyphasor|keyphaser|encoder|trigger|pulses?|ppr",
    Role.SPEED: "rpm|rps|speed|drehzahl|vitesse|转速",
    Role.OTHER: "temp|temperatur[ea]?|温度|humidity|pressure|load|torque|power|battery|angle"
    "|label|class|target|fault|condition|status|state|flag|id|comment|hour|minute|second",
}
_UNITS = {
    Role.SPEED: r"rpm|rps|(1|r|u|rev|tr)/min|min\^?-1|rev/s|rad/s",
    Role.OTHER: r"° ?[cf]|deg ?[cf]?|celsius|k|%|%rh|bar|n[ .·]?m|kw",
    Role.SENSOR: r"m?gs?|g's|[mcuμ]?m/s.{0,3}|in/s.{0,3}|ips|[uμ]m|mils?",
}
_SENSOR_WORDS = r"acc\w*|vib\w*|a?[xyz]|horizontal|vertical|axial|radial|mic\w*"
_ANY_UNIT = "|".join([*_UNITS.values(), r"m?v|volts?|m?a|k?hz|k?n|pa|db|mm|counts?|-|"])
_JUDGED_ROWS = 2**14
FLAT, COUNTS_UP = "it is flat", "it counts up"


def assign_roles(columns: Sequence[Column]) -> list[Column]:
    heads = [np.asarray(column.values[:_JUDGED_ROWS], dtype=np.float64) for column in columns]
    with np.errstate(all="ignore"):  # NaN and infinity are refused later, with their row.
        stated = [_stated(*pair, columns) for pair in zip(columns, heads)]
        centred = any(abs(h.mean()) < 5 * h.std() for h, known in zip(heads, stated) if not known)
        found = [
            known or _by_values(column, head, centred)
            for column, head, known in zip(columns, heads, stated)
        ]
    if all(role != Role.SENSOR for role, _ in found):
        # Values alone never leave a file without a sensor.
        found = [known or (Role.SENSOR, "") for known in stated]
    return [replace(c, role=role, reason=reason) for c, (role, reason) in zip(columns, found)]


def rate_of_clocks(columns: Sequence[Column]) -> Rate | None:
    for place, column in enumerate(columns):
        words, unit = words_and_unit(column)
        if column.role != Role.CLOCK:
            continue
        if _any(words, _TIME):
            others = [word for word in words if not re.fullmatch(_TIME_FILLER, word)]
            unit = unit or " ".join(others)
        elif not (seconds_in(unit) or (place == 0 and not column.name)):
            continue
        if rate := clock_rate(column, unit):
            return rate
    return None


def words_and_unit(column: Column) -> tuple[list[str], str]:
    """`ShaftSpeed [1/min]` has the words shaft and speed, and the unit 1/min."""
    name, unit = (unicodedata.normalize("NFKC", text) for text in (column.name, column.unit))
    if bracketed := re.search(r"[\[(]([^\])]*)[\])]", name):
        name, unit = name.replace(bracketed[0], " "), unit or bracketed[1]
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower()
    return re.findall(r"(?:[^\W\d_]|\ufffd)+", spaced), unit.strip("[]() ").lower()


def is_unit(text: str) -> bool:
    text = unicodedata.normalize("NFKC", text).strip().lower()
    return bool(re.fullmatch(rf"[\[(].*[\])]|{_ANY_UNIT}", text) or seconds_in(text))


def counts_up(column: NDArray[Any]) -> bool:
    """Whether a column is a clock or a counter, which may wrap around now and then."""
    head = np.asarray(column[:4096], dtype=np.float64)
    steps = np.diff(head)
    if np.mean(steps > 0) >= 0.99:
        return bool(np.mean(steps == steps[0]) > 0.9 or (steps >= 0).all())
    # A coarsely rounded clock repeats its values, but never goes back.
    overview = np.asarray(column[:: max(1, len(column) // 256)], dtype=np.float64)
    return bool((steps >= 0).all() and (np.diff(overview) >= 0).all() and overview[-1] > head[0])


def _any(words: Sequence[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)


def _stated(
    column: Column, head: NDArray[np.float64], table: Sequence[Column]
) -> tuple[Role, str] | None:
    """The role by the format, the unit or the name. A clock also shows itself by counting."""
    if column.role:
        return column.role, column.reason or ("" if column.role == Role.SENSOR else "its type")
    if column.words is not None:
        return Role.OTHER, "it is text"
    words, unit = words_and_unit(column)
    for role in (Role.SPEED, Role.OTHER):
        if re.fullmatch(_UNITS[role], unit):
            return role, "its unit"
    if names_rate(column.name) and (head == head[0]).all():
        return Role.OTHER, "its name"
    in_sensor_units = bool(re.fullmatch(_UNITS[Role.SENSOR], unit))
    sensing = in_sensor_units or _any(words, _SENSOR_WORDS)
    for role, pattern in _WORDS.items():
        if not _any(words, pattern):
            continue
        alone = all(re.fullmatch(pattern, w) for w in words) and not re.search(
            r"\d{3}", column.name
        )
        certain = alone or not sensing if role == Role.TACHOMETER else alone and not sensing
        # `High speed shaft` and `DE_1797rpm` name sensors, as their values show.
        offset = np.inf if in_sensor_units else 2 if re.fullmatch(pattern, words[-1]) else 20
        if certain or not _swings(head, offset):
            pulsed = role == Role.SPEED and _pulses(head) and np.ptp(head) <= 24  # Volts.
            return Role.TACHOMETER if pulsed else role, "its name"
    if counts_up(column.values):
        return Role.CLOCK, COUNTS_UP
    unnamed_index = column is table[0] and not column.name and all(c.name for c in table[1:])
    if unnamed_index and len(table) > 1 and (head == head.round()).all():
        return Role.CLOCK, "it is an unnamed index"
    if words and all(re.fullmatch(f"{_TIME_FILLER}|{_COUNTER}", w) or seconds_in(w) for w in words):
        if np.mean(np.diff(head) >= 0) > 0.9 and head.std():
            return Role.CLOCK, "its name"
        if _any(words, "index|idx|unnamed|row") and (head == head.round()).all():
            return Role.CLOCK, "its name"
        if words == ["t"] and not _swings(head, 2):
            return Role.OTHER, "its name"
    return (Role.SENSOR, "") if sensing and head.std() else None


def _by_values(column: Column, head: NDArray[np.float64], centred: bool) -> tuple[Role, str]:
    if (head == head[0]).all():
        flat = (column.values[:: max(1, len(column.values) // 4096)] == head[0]).all()
        return (Role.OTHER, FLAT) if flat else (Role.SENSOR, "")
    if _pulses(head):
        return Role.TACHOMETER, "it holds regular pulses"
    if _drifts(head):
        return Role.OTHER, "it changes too slowly for vibration"
    # Gravity and a sensor's bias voltage stay below 15.
    if centred and not column.name and abs(head.mean()) > max(15, 300 * head.std()):
        return Role.OTHER, "it holds a steady level"
    return Role.SENSOR, ""


def _swings(head: NDArray[np.float64], offset: float) -> bool:
    """Whether the values vibrate, around a mean of at most `offset` times their level."""
    return bool(abs(head.mean()) < offset * head.std()) and not (_pulses(head) or _drifts(head))


def _pulses(head: NDArray[np.float64]) -> bool:
    high = head > (head.min() + head.max()) / 2
    gaps = np.diff(np.flatnonzero(high[1:] & ~high[:-1]))
    # From one gap to the next, so that a run-up counts as regular.
    if len(gaps) < 3 or gaps.mean() < 4 or np.mean(abs(np.log(gaps[1:] / gaps[:-1])) < 0.3) < 0.9:
        return False
    top, bottom = np.median(head[high]), np.median(head[~high])
    return bool(np.mean(abs(head - np.where(high, top, bottom)) < 0.08 * (top - bottom)) > 0.85)


def _drifts(head: NDArray[np.float64]) -> bool:
    """Whether the values ramp, wander or hold, where vibration swings."""
    if len(head) < 256:
        return False
    steps = np.diff(head)
    blocks = head[: len(head) // 16 * 16].reshape(16, -1)
    return bool(
        blocks.mean(1).var() > 0.98 * blocks.var()
        or min((steps < 0).mean(), (steps > 0).mean()) < 0.01
    )
