"""One row of a dataset's table."""

import math
import os
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from gearzoo.core.errors import UserError, unknown
from gearzoo.data.readers.cells import ungrouped
from gearzoo.data.readers.table import Table

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True)
class Part:
    """One of a file's many signals. It is read only when the cache needs it."""

    path: Path
    #: Tells it from the file's other parts.
    name: str
    read: Callable[[], Table]


@dataclass(frozen=True, eq=False)
class Recording:
    """An unbroken signal of one class, taken under one set of conditions.

    Args:
        signal: A file in any readable format, a DataFrame, or an array whose longer axis is time.
        label: Its class. An unlabelled recording has an empty one, None or NaN.
        conditions: Such as `{"speed": 30, "load": "low"}`. Any of them can be held out.
        sample_rate: In Hz. It takes precedence over a rate that the file states.
        split: `train`, `val` or `test`, to choose its side yourself.
        group: Recordings of one group, such as one physical part, stay on one side of the split.
        variable: The variable or sheet to read, in a file that has several.
        rpm: The reference shaft's speed, where the signal has no speed column or tachometer.
        orders: How often each named fault strikes in one turn of that shaft.

    Example:
        >>> gearzoo.Recording("a/001.wav", "worn", {"machine": "M1"}, rpm=1480)
    """

    signal: Path | str | Part | NDArray[Any]
    label: str
    conditions: Mapping[str, str | float] = field(default_factory=dict)
    sample_rate: float | None = None
    split: Split | None = None
    group: str | None = None
    variable: str | None = None
    rpm: float | None = None
    orders: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Rows often come from pandas, which has NaN for what is missing.
        for name, nothing in (("label", ""), ("group", None), ("sample_rate", None), ("rpm", None)):
            value = getattr(self, name)
            if value is None or (isinstance(value, Real) and math.isnan(value)):
                vars(self)[name] = nothing
        for name in ("sample_rate", "rpm"):
            if (value := getattr(self, name)) and (
                isinstance(value, str) or not 0 < value < math.inf
            ):
                raise UserError(f"A recording's {name} is {value!r}. Give a positive number.")
        if self.split and self.split not in SPLITS:
            raise unknown("split of a recording", self.split, SPLITS)
        signal: Any = self.signal
        if hasattr(signal, "to_records") and all(isinstance(c, str) for c in signal.columns):
            vars(self)["signal"] = signal.to_records(index=False)  # The names tell the sensors.

    @property
    def path(self) -> Path | None:
        if isinstance(self.signal, Part):
            return self.signal.path
        return Path(self.signal) if isinstance(self.signal, str | Path) else None

    @property
    def part(self) -> str | None:
        """Which of its file's signals this is."""
        return self.signal.name if isinstance(self.signal, Part) else self.variable

    def title(self, number: int) -> str:
        """What to call the recording with this number in its table."""
        if self.path is None:
            return f"recording {number} ({self.label})"
        return f"{self.path} [{self.part}]" if self.part else str(self.path)

    def condition(self, name: str) -> str | None:
        value = self.conditions.get(name)
        return None if value is None else condition_text(value)


def short_titles(table: Sequence[Recording]) -> list[str]:
    """The recordings' titles, without the folders that all of them lie in."""
    folders = {str(row.path.absolute().parent) for row in table if row.path}
    common = os.path.commonpath(folders) if folders else ""
    if len({row.path for row in table}) == 1 and all(row.part for row in table):
        return [str(row.part) for row in table]
    return [row.title(n).removeprefix(common + os.sep) for n, row in enumerate(table)]


def condition_text(value: str | float) -> str:
    """One spelling for a condition's value, so that 40, 40.0 and "40", or High and high, match."""
    try:
        number = ungrouped(unicodedata.normalize("NFKC", str(value)).strip())
        return f"{float(number.replace(',', '.')):.15g}"
    except ValueError:
        return unicodedata.normalize("NFC", " ".join(str(value).split())).casefold()
