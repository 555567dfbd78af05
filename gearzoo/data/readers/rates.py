"""Sample rates, from settings and from clocks. An unknown unit gives no rate."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from gearzoo.data.readers.table import Column, Rate

_RATE = r"(?:sampl(?:e|ing)|scan|acquisition)[ _-]?(?:rate|freq(?:uency)?)|abtast(?:rate|frequenz)"
_RATE += r"|samples[ _]?(?:per|/)[ _]?sec(?:ond)?|采样(?:频率|率)"
_INTERVAL = r"sampl(?:e|ing)[ _-]?(?:interval|period)"
#: Too short to mean anything inside a longer name, as in `Range FS`.
_SHORT_RATE = r"f_?s|sr|sps|s?rate|data[ _]?rate|odr"
_SHORT_INTERVAL = r"dt|delta[ _]?[xt]|(?:x|wf)?[ _]?increment|time[ _]?step"
_KEY = (
    rf"(?:(?P<rate>{_RATE}|(?:^|(?<=[,;\t|#%]))\W*(?:{_SHORT_RATE}))"
    rf"|{_INTERVAL}|(?:^|(?<=[,;\t|#%]))\W*(?:{_SHORT_INTERVAL}))"
    r"(?:\s*[\[(](?P<bracketed>[^\])]*)[\])]|(?:[ _/]| in )?(?P<suffix>[km]?hz|[muμn]?s))?"
)
_AMOUNT = (
    r"(?P<number>\d{1,3}(?:[ '’_]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)"  # noqa: RUF001
    r"[ \t,;\"(\[]*(?P<unit>[^\s\d,;\"|()\[\]=:]*)(?P<key>\s*[=:])?"
)
_SETTING = re.compile(rf"{_KEY}(?: is| of| was)?[\s:=,;|\"]+{_AMOUNT}")
_HERTZ = r"(k|m)?(?:hz|hertz|sps|(?:s|sa|samples?|1)/s(?:ec(?:ond)?)?|samples?)?"
_SECONDS = {
    r"s|secs?|seconds?|sek|sekunden?|秒": 1.0,
    r"ms|msecs?|millis(?:ec(?:ond)?s?)?": 1e-3,
    r"[uμ]s|[uμ]secs?|micros(?:ec(?:ond)?s?)?": 1e-6,
    r"ns|nsecs?|nanos(?:ec(?:ond)?s?)?": 1e-9,
    r"min|mins|minutes?": 60.0,
    r"h|hours?": 3600.0,
}
#: A number without a unit is taken for hertz or seconds only where nothing else makes sense.
_PLAIN_HERTZ, _PLAIN_STEP = (100, 1e7), (1e-6, 1 / 500)
_CLOCK_ROWS = 2**22


def seconds_in(unit: str) -> float | None:
    return next((size for words, size in _SECONDS.items() if re.fullmatch(words, unit)), None)


def names_rate(name: str) -> bool:
    """Whether a column or a variable of this name holds a sample rate or interval."""
    return bool(re.fullmatch(_KEY, _plain(name)))


def rate_of(name: str, value: object) -> float | None:
    """The rate that one named value states."""
    found = _SETTING.fullmatch(_plain(f"{name}: {value}"))
    return _hertz(found) if found else None


def stated_rate(lines: Iterable[str]) -> Rate | None:
    """The rate that lines of settings state."""
    found: dict[bool, dict[float, str]] = {True: {}, False: {}}
    for line in lines:
        # Some instruments repeat the value for each channel.
        text = re.sub(r"(?<![\d.])(\d{3,}(?:\.\d+)?)(?:[, ]\1)+(?![\d.])", r"\1", _plain(line))
        for setting in _SETTING.finditer(text):
            if hertz := _hertz(setting):
                qualified = bool(re.search(r"\w ?$", text[: setting.start()]))
                found[qualified].setdefault(float(f"{hertz:.9g}"), " ".join(line.split())[:60])
    # `Sample rate` counts before `Tacho sample rate`.
    return agreed([Rate(hz, f"'{line}'") for hz, line in (found[False] or found[True]).items()])


def agreed(rates: Iterable[Rate | None]) -> Rate | None:
    """The first of a file's statements of its rate, unless another contradicts it."""
    given = [rate for rate in rates if rate]
    clear = [(rate.hertz, rate) for rate in given if rate.hertz]
    for hertz, rate in clear[1:]:
        if not math.isclose(hertz, clear[0][0], rel_tol=0.02):
            first = f"{clear[0][1].source} gives {clear[0][0]:g} Hz"
            return Rate(None, f"{first}, and {rate.source} gives {hertz:g} Hz")
    return clear[0][1] if clear else next(iter(given), None)


def clock_rate(clock: Column, unit: str) -> Rate | None:
    """The rate by a clock's usual step, so that pauses and restarts do not count."""
    source = f"the time column{f' {clock.name!r}' if clock.name else ''}"
    if "\N{REPLACEMENT CHARACTER}" in unit:
        return Rate(None, f"the unit of {source} is unreadable, as the file is not UTF-8")
    steps = np.diff(np.asarray(clock.values[:_CLOCK_ROWS], dtype=np.float64))
    ticks = np.flatnonzero(steps > 0)
    if len(ticks) < 2:
        return None
    # From tick to tick, since a coarse clock repeats its values.
    steps = steps[ticks[0] + 1 : ticks[-1] + 1] if len(ticks) < 0.99 * len(steps) else steps
    usual = steps[(steps >= 0) & (steps <= 2.5 * np.median(steps[steps > 0]))]
    if len(steps) - len(usual) > max(2, 0.01 * len(steps)):
        return None
    step = float(usual.mean())
    size = seconds_in(unit) if unit else _implied_unit(float(clock.values[0]), step)
    return Rate(float(f"{1 / (step * size):.5g}"), source) if size else None


def _implied_unit(start: float, step: float) -> float | None:
    for size in (1.0, 1e-3, 1e-6, 1e-9):
        if 1e9 < start * size < 4e9:  # Unix time, whose size tells its unit.
            return size
    return 1.0 if _PLAIN_STEP[0] <= step <= _PLAIN_STEP[1] else None


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().strip()


def _hertz(setting: re.Match[str]) -> float | None:
    # A word with `=` or `:` after it is the next setting's name.
    unit = "" if setting["key"] else setting["unit"].rstrip(".")
    unit = unit or (setting["bracketed"] or setting["suffix"] or "").strip()
    if not setting["rate"]:
        step = _number(setting["number"], grouped=False)
        size = seconds_in(unit) if unit else _implied_unit(0, step)
        return 1 / (step * size) if size and step else None
    if not (known := re.fullmatch(_HERTZ, unit)):
        return None
    hertz = _number(setting["number"], grouped=not known[1]) * {"k": 1e3, "m": 1e6}.get(known[1], 1)
    return hertz if (1 if unit else _PLAIN_HERTZ[0]) <= hertz <= _PLAIN_HERTZ[1] * 1e3 else None


def _number(text: str, *, grouped: bool) -> float:
    """Zero for what is no clear number."""
    text = re.sub(r"[^\d.,e+-]", "", text)
    if grouped and re.fullmatch(r"\d{3}\.\d{3}", text):
        return 0.0
    if grouped and (found := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*([.,]\d+)?", text)):
        text = text.replace(found[1], "")  # No vibration is sampled at 12.8 Hz.
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return 0.0
