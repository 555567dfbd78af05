"""Choosing channels in one file, and finding the same ones in every other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from gearzoo.config.schema import Index
from gearzoo.core.errors import UserError, unknown
from gearzoo.core.names import name_key
from gearzoo.data.readers.roles import COUNTS_UP, FLAT
from gearzoo.data.readers.table import Column, Role
from gearzoo.data.signal import Signal, many_segments

Channels = Annotated[tuple[Index | str, ...], Field(min_length=1)]
#: More columns than this are likelier segments of one sensor than so many sensors.
_MOST_UNNAMED, _MOST_NAMED = 16, 64


@dataclass(frozen=True)
class ChannelPlan:
    """Where the channels were in the file that they were chosen from."""

    columns: tuple[int, ...]
    names: tuple[str, ...] = ()
    #: For each numbered column, whether it was a sensor. Format-1 checkpoints do not say.
    layout: tuple[bool, ...] = ()


def choose(signal: Signal, channels: Sequence[int | str] | None) -> Signal:
    """The channels given by number or by name, or else every sensor."""
    if channels is None:
        return _checked_sensors(signal)
    chosen = [_named(signal, c) if isinstance(c, str) else _at(signal, c) for c in channels]
    if len(set(chosen)) < len(chosen):
        raise UserError(f"data.channels={list(channels)} repeats a channel. List it once.")
    sensors = signal.channels
    for channel, column in zip(channels, chosen):
        # The number may have been meant to count the sensors alone.
        unclear = isinstance(channel, int) and channel < len(sensors) and set(sensors) - set(chosen)
        if unclear and _is_plainly_no_sensor(column):
            raise UserError(
                f"{signal.source}: channel {channel} is '{column.name}', which is no sensor "
                f"({column.role}). Choose by name, as in "
                f"data.channels=[{signal.title(sensors[0])}]."
            )
    return replace(signal, channels=chosen)


def plan_of(signal: Signal) -> ChannelPlan:
    numbered, names = signal.numbered, tuple(column.name for column in signal.channels)
    return ChannelPlan(
        tuple(numbered.index(c) if c in numbered else len(numbered) for c in signal.channels),
        names if all(names) and len(set(names)) == len(names) else (),
        tuple(column.role == Role.SENSOR for column in numbered),
    )


def follow(signal: Signal, plan: ChannelPlan) -> Signal:
    """The plan's channels in this file: by name if it has any of the names, else by place."""
    known = [column for name in plan.names for column in _matches(signal, name)]
    if any(column.reason != COUNTS_UP for column in known):
        return choose(signal, plan.names)
    numbered = signal.numbered
    alike = len(plan.layout) == len(numbered) and not any(
        was_sensor and _is_plainly_no_sensor(column)
        for was_sensor, column in zip(plan.layout, numbered)
    )
    if alike or not plan.layout or not all(plan.layout[c : c + 1] == (True,) for c in plan.columns):
        return choose(signal, plan.columns)
    sensors = signal.channels
    if len(sensors) != sum(plan.layout):  # A dead sensor keeps its place.
        sensors = [column for column in numbered if column in sensors or column.reason == FLAT]
    places = [sum(plan.layout[:column]) for column in plan.columns]
    if max(places) >= len(sensors):
        raise _missing(signal, max(places), f"{len(sensors)} sensor column(s)")
    if len(sensors) > _MOST_UNNAMED >= sum(plan.layout):
        _checked_sensors(signal)
    return replace(signal, channels=[sensors[place] for place in places])


def check_same_sensors(signal: Signal, first: Signal) -> None:
    """Where nobody chose the channels, no file may have a sensor that another lacks."""
    sensors = [column for column in signal.numbered if column.role == Role.SENSOR]
    for one, other in ((first, signal), (signal, first)):
        flat = [column for column in one.numbered if column.reason == FLAT]
        counts = [sum(c.role == Role.SENSOR for c in each.numbered) for each in (one, other)]
        if flat and counts[0] < counts[1]:
            raise dead_sensor(one, flat[-1])
    if len(sensors) != len(first.channels) or set(sensors) != set(signal.channels):
        found, wanted = (
            [s.title(c) for c in cs] for s, cs in ((signal, sensors), (first, first.channels))
        )
        raise UserError(
            f"{signal.source} has {len(found)} sensor column(s), {found}, and {first.source} has "
            f"{wanted}. Choose the ones that they share with data.channels=[...]."
        )


def dead_sensor(signal: Signal, column: Column) -> UserError:
    return UserError(
        f"{signal.source}: channel {signal.title(column)!r} is flat, as from a dead sensor. "
        "Leave the file out, or choose other channels with data.channels=[...]."
    )


def _checked_sensors(signal: Signal) -> Signal:
    sensors = signal.channels
    if not sensors:
        others = ", ".join(f"{signal.title(c)!r} ({c.role})" for c in signal.numbered)
        raise UserError(
            f"{signal.source} has no sensor column, only {others}. Leave it out, or choose one "
            "with data.channels=[...]."
        )
    if len(sensors) > (_MOST_NAMED if sensors[0].name else _MOST_UNNAMED):
        raise many_segments(signal.source, f"{len(sensors)} signals of {len(signal)} samples")
    return signal


def _is_plainly_no_sensor(column: Column) -> bool:
    return bool(column.name) and column.role != Role.SENSOR and column.reason != FLAT


def _matches(signal: Signal, name: str) -> list[Column]:
    """Exactly, or else whatever the case, or else whatever the unit in brackets."""
    columns = [column for column in signal.columns if column.name and column.words is None]
    for key in (str, name_key, _bare_name):
        if found := [column for column in columns if key(column.name) == key(name)]:
            return found
    return []


def _bare_name(name: str) -> str:
    bare = name.replace("[", "(").partition("(")[0] or name
    return name_key(bare).replace(" ", "")


def _named(signal: Signal, name: str) -> Column:
    found = _matches(signal, name)
    if not found:
        names = [column.name for column in signal.numbered if column.name]
        raise UserError(
            f"{signal.source}: {unknown('channel', name, names)} "
            "Say which columns to take with data.channels=[...]."
        )
    if len(found) > 1:
        raise UserError(
            f"{signal.source} has several columns named like '{name}'. "
            "Choose by number, with data.channels=[...]."
        )
    return found[0]


def _at(signal: Signal, number: int) -> Column:
    if number >= len(signal.numbered):
        raise _missing(signal, number, f"{len(signal.numbered)} column(s)")
    return signal.numbered[number]


def _missing(signal: Signal, number: int, content: str) -> UserError:
    return UserError(
        f"{signal.source} has {content}, so channel {number} is missing (channels count from 0, "
        "without time columns). Use a file with that channel, or other `data.channels`."
    )
