"""Tables with a row per axis, whose axes must not interleave."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gearzoo.core.errors import UserError
from gearzoo.data.readers.roles import assign_roles, words_and_unit
from gearzoo.data.readers.table import Column, Role

_KEY_WORDS = {"axis", "channel", "chan", "ch", "sensor", "direction", "variable", "achse", "kanal"}
_MOST_AXES = 32


def widened(source: str, columns: Sequence[Column]) -> Sequence[Column]:
    """A column per axis, if some column says which axis each row is of."""
    key = next((column for column in columns if _is_key(column, columns)), None)
    if key is None:
        return columns
    codes, firsts, counts = np.unique(key.values, return_index=True, return_counts=True)
    if counts.max() - counts.min() > 1:
        raise UserError(
            f"{source} has a row per '{key.name}', with {counts.min()} to {counts.max()} rows for "
            "each. Save one column per sensor, all of one length."
        )
    rest, axes = [column for column in columns if column is not key], {}
    for code in codes[firsts.argsort()]:
        rows = np.flatnonzero(key.values == code)[: counts.min()]
        axis = key.words[int(code)] if key.words else f"{code:g}"
        axes[axis] = [replace(column, values=column.values[rows]) for column in rest]
    first = assign_roles(next(iter(axes.values())))
    measured = [place for place, column in enumerate(first) if column.role == Role.SENSOR]
    return [column for column in first if column.role != Role.SENSOR] + [
        replace(part[place], name=axis if len(measured) == 1 else f"{axis} {part[place].name}")
        for axis, part in axes.items()
        for place in measured
    ]


def _is_key(column: Column, table: Sequence[Column]) -> bool:
    head = column.values[: 8 * _MOST_AXES]
    if len(table) < 2 or column.role or column.words == () or (head != np.round(head)).any():
        return False
    overview = column.values[:: len(column.values) // 4096 * 2 + 1]
    count = len(np.unique(np.r_[head, overview]))
    if not 1 < count <= min(_MOST_AXES, len(column.values) // 8):
        return False
    takes_turns = len(set(head[:count])) == count and (head[count:] == head[:-count]).all()
    words = words_and_unit(column)[0]
    named = not _KEY_WORDS.isdisjoint(words)
    if column.words is not None and (takes_turns or named):
        return True
    changes = np.flatnonzero(np.diff(column.values))
    in_blocks = len(changes) == count - 1
    if named:
        return bool(takes_turns or in_blocks)
    # Whatever its name: the clock stands still while it takes turns, or restarts with each block.
    clock = table[0].values
    if takes_turns:
        return bool(table[0] is not column and clock[0] == clock[count - 1] < clock[count])
    return bool(in_blocks and clock[0] < clock[1] and (clock[changes + 1] == clock[0]).all())
