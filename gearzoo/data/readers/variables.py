"""Formats that hold many named arrays: which of them is the signal, and what belongs to it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.data.readers.rates import agreed, rate_of
from gearzoo.data.readers.roles import assign_roles
from gearzoo.data.readers.table import Column, Rate, Role, Table, array_table, typed_column

_SHORTEST_SIGNAL = 32
#: The usual names of a struct's samples, which say less than the struct's own name.
_SAMPLES = ("data", "values", "value", "signal", "samples")


class NoSuchVariableError(UserError):
    pass


@dataclass(frozen=True)
class Variable:
    #: Dotted, from the top of the file.
    path: str
    values: NDArray[Any]
    #: The name that the file gives it, where that is not the end of its path.
    label: str = ""
    unit: str = ""
    rate: Rate | None = None
    #: The table that it is a column of. A table's sensors are read together.
    table: str | None = None

    @property
    def scope(self) -> str:
        return self.path.rpartition(".")[0]

    @property
    def name(self) -> str:
        *outer, last = self.path.split(".")
        return self.label or (outer[-1] if outer and last.lower() in _SAMPLES else last)

    @property
    def is_vector(self) -> bool:
        return self.values.size == max(self.values.shape, default=0)

    def matches(self, pattern: str) -> bool:
        paths = (self.path, self.label, f"{self.table}.{self.label}", self.table or "")
        globs = (pattern, f"*.{pattern}")
        return any(path == pattern or fnmatchcase(path, g) for path in paths if path for g in globs)

    def column(self) -> Column:
        column = typed_column(self.values.ravel(), self.name)
        return replace(column, unit=column.unit or self.unit)


def choose(
    source: str, variables: Iterable[Variable], settings: Mapping[str, Any], wanted: str | None
) -> Table:
    """The table of the `wanted` variables. `settings` are scalars by their dotted paths."""
    long = [v for v in variables if v.values.size >= _SHORTEST_SIGNAL]
    long = [v for v in long if v.values.dtype.kind in "fiu" or v.is_vector]
    vectors = {v.path: v.column() for v in long if v.is_vector}
    roles = {path: assign_roles([column])[0].role for path, column in vectors.items()}
    signals = [v for v in long if roles.get(v.path) != Role.CLOCK and v.values.dtype.kind in "fiu"]
    chosen = _chosen(source, signals, roles, wanted)
    parts = [
        Table([vectors[v.path]]) if v.is_vector else array_table(source, v.values) for v in chosen
    ]
    columns = [column for part in parts for column in part.columns]
    lengths = {len(column.values) for column in columns}
    if len(lengths) > 1 or (len(parts) > 1 and not all(part.columns for part in parts)):
        raise _undecided(source, signals, "several candidate signals, of different lengths")
    # Clocks, speeds and the like come last, so that they never move a sensor's number.
    taken = {v.path for v in chosen}
    foreign = {place for v in signals for place in (v.scope, v.path)}
    foreign -= {place for v in chosen for place in _enclosing(v.path)}
    columns += [
        vectors[v.path]
        for v in sorted(long, key=lambda v: v.scope != chosen[0].scope)
        if v.path not in taken
        and roles.get(v.path, Role.SENSOR) != Role.SENSOR
        and v.values.size in lengths
        and not (roles[v.path] == Role.CLOCK and v.scope in foreign)
    ]
    columns = [_as_time(column) for column in columns]
    rate = agreed(v.rate or _nearest_rate(v, settings, foreign) for v in chosen)
    return Table(columns, rate, array=parts[0].array if len(parts) == 1 else None)


def _chosen(
    source: str, signals: list[Variable], roles: Mapping[str, Role | None], wanted: str | None
) -> list[Variable]:
    if wanted is not None:
        chosen = [v for v in signals if v.matches(wanted)]
        chosen = chosen or [v for v in signals if v.matches(f"{wanted}.*")]
        if not chosen:
            raise NoSuchVariableError(*_undecided(source, signals, f"no signal '{wanted}'").args)
        return chosen if chosen[0].table else sorted(chosen, key=lambda v: v.path)
    sensors = [v for v in signals if roles.get(v.path, Role.SENSOR) == Role.SENSOR] or signals
    if not sensors:
        raise UserError(f"{source} holds no signal: it has no long array of numbers. Leave it out.")
    if len({v.table or v.path for v in sensors}) > 1:
        raise _undecided(source, signals, "several candidate signals")
    return sensors


def _undecided(source: str, signals: Sequence[Variable], problem: str) -> UserError:
    listing = ", ".join(
        f"{v.label or v.path} {v.values.squeeze().shape}" for v in signals[:30]
    ) + ", ..." * (len(signals) > 30)
    return UserError(
        f"{source} holds {problem}. It has: {listing or 'no long array of numbers'}. Choose with "
        "data.variable=NAME (a glob such as '*_DE_time' works), or a manifest's variable column."
    )


def _as_time(column: Column) -> Column:
    """An axis that a struct array only numbers, as in `X.2.Data`, may be its time."""
    unnamed = column.name.isdecimal() and assign_roles([column])[0].role == Role.CLOCK
    return replace(column, name="time") if unnamed else column


def _enclosing(scope: str) -> list[str]:
    parts = scope.split(".")
    return [".".join(parts[:count]) for count in range(len(parts), -1, -1)]


def _nearest_rate(
    variable: Variable, settings: Mapping[str, Any], foreign: set[str]
) -> Rate | None:
    """From the variable's own attributes outwards, but never from beside another signal."""
    by_scope: dict[str, list[Rate]] = {}
    for path, value in settings.items():
        scope, _, name = path.rpartition(".")
        own = name.removeprefix(f"{variable.name}_").removesuffix(f"_{variable.name}")
        if hertz := rate_of(own, np.asarray(value).item()):
            by_scope.setdefault(scope if own == name else variable.path, []).append(
                Rate(hertz, f"'{path}'")
            )
    for scope in _enclosing(variable.path):
        if scope in by_scope:
            return agreed(by_scope[scope])
    apart = [scope for scope in by_scope if foreign.isdisjoint(_enclosing(scope))]
    return agreed(rate for scope in apart for rate in by_scope[scope])
