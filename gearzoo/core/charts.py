"""What a model may say about itself, for its run's results and for the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

#: Plain values, as `result.json` stores them.
Diagnostics = Mapping[str, Any]


@dataclass(frozen=True)
class Chart:
    """A line through some points, with one place on it marked."""

    key: str
    caption: str
    x_label: str
    y_label: str
    x: Sequence[float]
    y: Sequence[float]
    marked: float | None = None
