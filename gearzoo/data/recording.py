"""One row of a dataset's table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Recording:
    """An unbroken signal of one class, taken under one set of conditions."""

    #: A file in any readable format, or an array whose longer axis is time.
    signal: Path | str | NDArray[Any]
    label: str
    #: Such as `{"speed": 30, "load": "low"}`. Any of them can be held out.
    conditions: Mapping[str, str | float] = field(default_factory=dict)
    #: In Hz. It takes precedence over a rate that the file states.
    sample_rate: float | None = None
    #: Set this to choose the recording's side yourself.
    split: Split | None = None

    @property
    def path(self) -> Path | None:
        return Path(self.signal) if isinstance(self.signal, str | Path) else None

    def condition(self, name: str) -> str | None:
        value = self.conditions.get(name)
        return None if value is None else condition_text(value)


def condition_text(value: str | float) -> str:
    """One spelling for a condition's value, so that 40, 40.0 and "40", or High and high, match."""
    try:
        return f"{float(str(value).replace(',', '.')):.15g}"
    except ValueError:
        return str(value).strip().casefold()
