"""How the reference shaft turns: by its tachometer, a speed column or its rpm."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.config.schema import Added, Index, Positive
from gearzoo.core.errors import UserError
from gearzoo.core.names import name_key
from gearzoo.data.channels import choose
from gearzoo.data.readers.roles import words_and_unit
from gearzoo.data.readers.table import Column, Role
from gearzoo.data.recording import Recording
from gearzoo.data.signal import Signal

Floats = NDArray[np.float64]
Rpm = Annotated[Positive | None, Added]
Orders = Annotated[dict[str, Positive] | None, Added]
PulsesPerTurn = Annotated[Positive | None, Added]
Tachometer = Annotated[Index | str | None, Added]

_TURNS_A_SECOND = {"hz": 1.0, "rps": 1.0, "rev/s": 1.0, "rad/s": 1 / (2 * math.pi)}
_SPEED_ROWS = 128


@dataclass(frozen=True)
class Shaft:
    """The turns made by each of some times. The first is 0, and the last the recording's end."""

    seconds: Floats
    turns: Floats

    def turns_at(self, seconds: Floats | float) -> Floats:
        return np.asarray(np.interp(seconds, self.seconds, self.turns))

    def seconds_at(self, turns: Floats | float) -> Floats:
        return np.asarray(np.interp(turns, self.turns, self.seconds))

    def rpm(self, start: Floats, stop: Floats) -> Floats:
        """The mean speed between times."""
        return 60 * (self.turns_at(stop) - self.turns_at(start)) / (stop - start)

    @property
    def mean_rpm(self) -> float:
        return float(60 * (self.turns[-1] - self.turns[0]) / self.seconds[-1])


@dataclass(frozen=True)
class Motion:
    """The `data.*` keys about the shaft. A recording's own statements come first."""

    rpm: Rpm = None
    orders: Orders = None
    pulses_per_turn: PulsesPerTurn = None
    #: The tachometer's column, where its name and its pulses do not show it.
    tachometer: Tachometer = None

    def orders_of(self, recording: Recording) -> Mapping[str, float]:
        """By their names' keys."""
        both = [*(self.orders or {}).items(), *recording.orders.items()]
        return {name_key(name): order for name, order in both}

    def shaft_of(self, recording: Recording, signal: Signal, rate: float | None) -> Shaft:
        """`rate` serves where the signal states none."""
        if not (rate := signal.sample_rate or rate):
            raise UserError(
                f"A shaft speed means nothing without a sample rate, and {signal.source} states "
                "none. Give it with data.sample_rate=HZ."
            )
        duration, tachometer = len(signal) / rate, self._tachometer(signal)
        if tachometer and self.pulses_per_turn:
            return _from_pulses(signal.source, tachometer.values, self.pulses_per_turn, rate)
        speeds = [(c.values, size) for c in signal.columns if (size := _turns_a_second(c))]
        if len(speeds) == 1 and _agrees(*speeds[0], recording.rpm):
            return _from_speeds(signal.source, *speeds[0], rate)
        if rpm := recording.rpm or self.rpm:
            return Shaft(np.array([0, duration]), np.array([0, duration * rpm / 60]))
        other = (
            "data.pulses_per_turn=N for its tachometer" if tachometer else "a manifest's rpm column"
        )
        raise UserError(
            f"The shaft speed of {signal.source} is needed, and is not known. Give it with "
            f"data.rpm=RPM, or with {other}."
        )

    def _tachometer(self, signal: Signal) -> Column | None:
        if self.tachometer is not None:
            return choose(replace(signal, channels=[]), [self.tachometer]).channels[0]
        found = [column for column in signal.columns if column.role == Role.TACHOMETER]
        if len(found) > 1 and self.pulses_per_turn:
            raise UserError(f"{signal.source} has several tachometers. Set data.tachometer=NAME.")
        return found[0] if found else None


def _turns_a_second(column: Column) -> float | None:
    """What one of a speed column's units is. An unknown unit gives no speed."""
    words, unit = words_and_unit(column)
    if column.role != Role.SPEED:
        return None
    unit = unit or next((word for word in words if word in ("rpm", *_TURNS_A_SECOND)), "")
    return 1 / 60 if unit == "rpm" or "min" in unit else _TURNS_A_SECOND.get(unit)


def _agrees(speeds: NDArray[Any], size: float, stated: float | None) -> bool:
    """A column far from the stated speed is another shaft's."""
    rpm = np.abs(speeds[:: len(speeds) // 1024 + 1]) * 60 * size
    return stated is None or bool(0.9 * rpm.min() <= stated <= 1.1 * rpm.max())


def _from_speeds(source: str, speeds: NDArray[Any], size: float, rate: float) -> Shaft:
    starts = np.arange(0, len(speeds), _SPEED_ROWS)
    turns = np.abs(np.add.reduceat(speeds, starts, dtype=np.float64)) * size / rate
    if not (np.isfinite(turns).all() and turns.any()):
        raise UserError(f"{source}: its speed column is zero or has gaps. Repair or remove it.")
    return Shaft(np.r_[starts, len(speeds)] / rate, np.r_[0, turns.cumsum()])


def _from_pulses(source: str, pulses: NDArray[Any], per_turn: float, rate: float) -> Shaft:
    values = np.asarray(pulses, np.float32)
    middle, reach = (values.max() + values.min()) / 2, (values.max() - values.min()) / 5
    # An edge counts once it has passed from well below the middle to well above it.
    clear = np.flatnonzero(np.abs(values - middle) > reach)
    rising = np.flatnonzero((values[clear[1:]] > middle) & (values[clear[:-1]] < middle))
    below, above = clear[rising], clear[rising + 1]
    edges = below + (above - below) * (middle - values[below]) / (
        values[above] - values[below]
    ).astype(float)
    gaps = np.diff(edges)
    # Whole turns apart, the edges do not show how unevenly the pulses are spaced.
    step = max(1, round(per_turn))
    if len(edges) < 2 * step + 1 or (np.abs(np.log(gaps[1:] / gaps[:-1])) > 0.55).any():
        raise UserError(
            f"{source}: its tachometer has too few pulses, or misses some. Check data.tachometer, "
            "or set data.pulses_per_turn=null and give data.rpm=RPM."
        )
    samples = edges[::step]
    turns = np.arange(len(samples)) * step / per_turn
    first, last = step / per_turn / np.diff(samples)[[0, -1]]
    turns = np.r_[
        0, first * samples[0] + np.r_[turns, turns[-1] + last * (len(values) - samples[-1])]
    ]
    return Shaft(np.r_[0, samples, len(values)] / rate, turns)
