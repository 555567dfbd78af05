"""The sensor columns of one file, and how they become a model's channels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.errors import UserError, unknown

#: The most bytes that are ever held in memory for one file.
MAX_FILE_BYTES = 2**30
_BLOCK_VALUES = 2**22
_CLOCK_NAME = re.compile(
    r"|unnamed: ?\d+|__index_level_\d+__|(t|time|time_?stamp|index|idx|sample|row|seconds)"
    r"([ _]*(s|sec|seconds|ms|us|no|number|index|\(.*\)|\[.*\]))?",
    re.IGNORECASE,
)
_TICKS_PER_SECOND = {
    "s": 1.0,
    "sec": 1.0,
    "seconds": 1.0,
    "ms": 1e3,
    "us": 1e6,
    "\N{GREEK SMALL LETTER MU}s": 1e6,
}


@dataclass(frozen=True)
class Signal:
    """A file's numbers, `(samples, columns)`, which may be memory-mapped."""

    source: str
    values: NDArray[Any]
    #: The columns of `values` that are sensors, in order.
    sensors: tuple[int, ...]
    #: The sensors' names, if the file has any.
    names: tuple[str, ...] = ()
    sample_rate: float | None = None
    #: Turns stored integers into the signal's unit.
    scale: float = 1.0

    def __len__(self) -> int:
        return len(self.values)

    def locate(self, channels: Sequence[int | str]) -> tuple[int, ...]:
        """The positions among the sensors of channels given by name or by index."""
        for channel in channels:
            if isinstance(channel, str) and channel not in self.names:
                raise UserError(f"{self.source}: {unknown('channel', channel, self.names)}")
            if isinstance(channel, int) and channel >= len(self.sensors):
                raise UserError(
                    f"{self.source} has {len(self.sensors)} sensor column(s), so channel "
                    f"{channel} is missing (channels count from 0, without time columns). "
                    "Use a file with that channel, or other `data.channels`."
                )
        return tuple(self.names.index(c) if isinstance(c, str) else c for c in channels)

    def select(self, columns: Sequence[int], names: Sequence[str] = ()) -> "Signal":
        """Keep these sensors: by name if this file uses any of the names, else by position."""
        wanted = columns if set(names).isdisjoint(self.names) else names
        positions = self.locate(wanted)
        return replace(
            self,
            sensors=tuple(self.sensors[position] for position in positions),
            names=tuple(self.names[position] for position in positions if self.names),
        )

    def resample(self, rate: float | None) -> "Signal":
        """The signal at `rate`. One that states no rate is taken to have it already."""
        if not rate or not self.sample_rate or abs(rate / self.sample_rate - 1) < 1e-3:
            return self
        from scipy.signal import resample_poly

        ratio = Fraction(rate / self.sample_rate).limit_denominator(1000)
        if (
            not ratio
            or len(self) * len(self.sensors) * 4 * max(float(ratio), 1) > MAX_FILE_BYTES / 2
        ):
            raise UserError(
                f"{self.source} is too large to resample from {self.sample_rate:g} to {rate:g} Hz "
                f"(the limit is {MAX_FILE_BYTES >> 21} MiB). Check the rates, or split the file."
            )
        values = np.concatenate(list(self.blocks()))
        offset = values.mean(0, dtype=np.float64).astype(np.float32)
        # The filter's gain differs a little by phase, which would turn an offset into a tone.
        values -= offset
        values = resample_poly(values, ratio.numerator, ratio.denominator) + offset
        return Signal(self.source, values, tuple(range(values.shape[1])), self.names, rate)

    def blocks(self, multiple: int = 1) -> Iterator[NDArray[np.float32]]:
        """The sensors in float32 blocks of bounded size, each checked for NaN and infinity."""
        rows = max(1, _BLOCK_VALUES // len(self.sensors) // multiple) * multiple
        for start in range(0, len(self), rows):
            part = self.values[start : start + rows]
            if self.sensors != tuple(range(part.shape[1])):
                part = part[:, list(self.sensors)]
            with np.errstate(over="ignore"):
                block = np.array(part, dtype=np.float32, order="C")
            if not np.isfinite(block).all():
                row, channel = np.argwhere(~np.isfinite(block))[0]
                raise UserError(
                    f"{self.source}: row {start + row + 1} of the numbers holds "
                    f"{'NaN' if np.isnan(block[row, channel]) else 'infinity'} in channel "
                    f"{self.channel_name(channel)}. Repair the file or leave it out."
                )
            yield block if self.scale == 1 else block * np.float32(self.scale)

    def channel_name(self, position: int) -> str:
        return repr(self.names[position]) if self.names else str(position)


def as_signal(
    source: str,
    values: NDArray[Any],
    names: Sequence[str] = (),
    sample_rate: float | None = None,
    scale: float = 1.0,
) -> Signal:
    """Wrap `(samples, columns)`, leaving out time and index columns, which give labels away."""
    if len(values) < 2 or not values.shape[1]:
        raise UserError(f"{source} holds no signal: it has {len(values)} row(s). Leave it out.")
    sensors = []
    for column in range(values.shape[1]):
        name = names[column].strip() if names else None
        if counts_up(values[:, column]):
            sample_rate = sample_rate or _clock_rate(values[:, column], name or "")
        elif name is None or not _CLOCK_NAME.fullmatch(name) or not _mostly_up(values[:, column]):
            sensors.append(column)
    if not sensors:
        raise UserError(f"{source} holds only a time or index column, and no sensor. Leave it out.")
    kept = tuple(names[column].strip() for column in sensors if names)
    return Signal(source, values, tuple(sensors), kept, sample_rate, scale)


def time_first(source: str, array: NDArray[Any]) -> NDArray[Any]:
    """An array as `(samples, columns)`: its longer axis is time."""
    array = np.atleast_1d(array.squeeze())
    if array.ndim > 2 or array.dtype.kind not in "fiu":
        raise UserError(
            f"{source} holds {array.dtype} values of shape {array.shape}. A recording is real "
            "numbers with one axis for time and at most one for channels."
        )
    if array.ndim == 1:
        return array[:, None]
    return array if array.shape[0] >= array.shape[1] else array.T


def counts_up(column: NDArray[Any]) -> bool:
    """Whether a column is a clock or a counter, which may wrap around now and then."""
    head = np.asarray(column[:4096], dtype=np.float64)
    steps = np.diff(head)
    if np.mean(steps > 0) >= 0.99:
        return bool(np.mean(steps == steps[0]) > 0.9 or (steps >= 0).all())
    # A coarsely rounded clock repeats its values, but never goes back.
    overview = np.asarray(column[:: max(1, len(column) // 256)], dtype=np.float64)
    return bool((steps >= 0).all() and (np.diff(overview) >= 0).all() and overview[-1] > head[0])


def _mostly_up(column: NDArray[Any]) -> bool:
    return bool(np.mean(np.diff(np.asarray(column[:4096], dtype=np.float64)) >= 0) > 0.9)


def _clock_rate(column: NDArray[Any], name: str) -> float | None:
    words = re.findall(r"[^\W\d_]+", name.lower())
    step = (float(column[-1]) - float(column[0])) / (len(column) - 1)
    if not words or words[0] not in ("t", "time", "timestamp", "seconds") or not step > 0:
        return None
    if words[-1] in _TICKS_PER_SECOND:
        return float(f"{_TICKS_PER_SECOND[words[-1]] / step:.5g}")
    # With no unit, only a step this small can be nothing but seconds.
    return float(f"{1 / step:.5g}") if step <= 1 / 500 else None
