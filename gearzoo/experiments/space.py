"""The `parameters` of a W&B sweep file."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import Any

from gearzoo.config.overrides import Settings
from gearzoo.core.errors import UserError, unknown

#: From a number that is uniform on 0..1 to the parameter's value.
Quantile = Callable[[float], Any]
_MOST_GRID_VALUES = 10_000
_BOUNDED: dict[str, Callable[[float, float, float], float]] = {
    "uniform": lambda u, low, high: low + u * (high - low),
    "int_uniform": lambda u, low, high: int(min(high, low + math.floor(u * (high - low + 1)))),
    "log_uniform": lambda u, low, high: math.exp(low + u * (high - low)),
    "log_uniform_values": lambda u, low, high: low * (high / low) ** u,
    "inv_log_uniform": lambda u, low, high: math.exp(-(low + u * (high - low))),
    "inv_log_uniform_values": lambda u, low, high: low * (high / low) ** u,
}
_ROUNDED = ("q_uniform", "q_log_uniform", "q_log_uniform_values", "q_normal", "q_log_normal")
_DISTRIBUTIONS = ("constant", "categorical", *_BOUNDED, "normal", "log_normal", *_ROUNDED)


@dataclass(frozen=True)
class Parameter:
    #: Every value, if there are few enough for a grid.
    values: list[Any] | None = None
    #: None draws evenly among `values`, in no order.
    quantile: Quantile | None = None

    def typical_values(self) -> list[Any]:
        return [self.quantile(0.5)] if self.quantile else list(self.values or ())


def read_parameters(entries: object, prefix: str = "") -> dict[str, Parameter]:
    """Each parameter by its dotted key, whether the file nests it or writes the dots."""
    if not isinstance(entries, dict) or not entries:
        raise UserError(
            "A sweep needs `parameters`, such as `recipe.lr: {values: [0.001, 0.003]}`."
        )
    parameters: dict[str, Parameter] = {}
    for name, entry in entries.items():
        key = f"{prefix}{name}"
        if not isinstance(entry, dict):
            raise UserError(f"Parameter '{key}' needs `value`, `values`, or `min` and `max`.")
        if set(entry) == {"parameters"}:
            parameters |= read_parameters(entry["parameters"], f"{key}.")
        else:
            parameters[key] = _parameter(key, dict(entry))
    return parameters


def check_bounds(entries: object) -> None:
    """`wandb sweep` takes bounds of one type only, and to its YAML reader `1e-4` is text."""
    for key, entry in entries.items() if isinstance(entries, dict) else ():
        if isinstance(entry, dict) and {"min", "max"} <= set(entry) and "distribution" not in entry:
            if {type(entry["min"]), type(entry["max"])} not in ({int}, {float}):
                raise UserError(
                    f"W&B finds the bounds of '{key}' ambiguous. Add a distribution, or write both "
                    "as whole numbers or both with a point, like 0.0001 and 1.0."
                )
        elif isinstance(entry, dict):
            check_bounds(entry.get("parameters"))


def _parameter(key: str, entry: Settings) -> Parameter:
    kind = entry.pop("distribution", None) or _implied(key, entry)
    if kind not in _DISTRIBUTIONS:
        raise unknown(f"distribution of '{key}'", kind, _DISTRIBUTIONS)
    try:
        if kind == "constant":
            parameter = Parameter([entry.pop("value")])
        elif kind == "categorical":
            parameter = _categorical(entry.pop("values"), entry.pop("probabilities", None))
        else:
            parameter = _numeric(kind, entry)
    except KeyError as error:
        raise UserError(f"Parameter '{key}' ({kind}) needs {error}.") from error
    except (ValueError, TypeError, ArithmeticError) as error:
        raise UserError(f"Parameter '{key}' ({kind}) is not valid: {error}.") from error
    if entry:
        raise UserError(f"Parameter '{key}' ({kind}) cannot use '{next(iter(entry))}'. Remove it.")
    return parameter


def _implied(key: str, entry: Settings) -> str:
    if "value" in entry or "values" in entry:
        return "constant" if "value" in entry else "categorical"
    if not {"min", "max"} <= set(entry):
        raise UserError(f"Parameter '{key}' needs `value`, `values`, or `min` and `max`.")
    whole = all(isinstance(entry[bound], int) for bound in ("min", "max"))
    return "int_uniform" if whole else "uniform"


def _categorical(values: list[Any], probabilities: list[float] | None) -> Parameter:
    if not isinstance(values, list) or not values:
        raise ValueError("`values` must be a list")
    if probabilities is None:
        return Parameter(values)
    if len(probabilities) != len(values) or not math.isclose(sum(probabilities), 1, abs_tol=1e-6):
        raise ValueError("`probabilities` must be one per value and add up to 1")
    edges = list(accumulate(probabilities))[:-1]
    return Parameter(values, lambda u: values[bisect_left(edges, u)])


def _numeric(kind: str, entry: Settings) -> Parameter:
    base = kind.removeprefix("q_")
    step = entry.pop("q", 1) if kind in _ROUNDED else None
    if base in _BOUNDED:
        low, high = float(entry.pop("min")), float(entry.pop("max"))
        if low > high or (base.endswith("_values") and low <= 0):
            raise ValueError("`min` must not be above `max`, and a logarithm needs it above 0")
    else:
        bell = NormalDist(float(entry.pop("mu", 0)), float(entry.pop("sigma", 1)))

    def rounded(value: float) -> float:
        return value if step is None else round(round(value / step) * step, 12)

    def quantile(u: float) -> float:
        if base in _BOUNDED:
            return rounded(_BOUNDED[base](u, low, high))
        value = bell.inv_cdf(min(max(u, 1e-9), 1 - 1e-9))
        return rounded(math.exp(value) if base == "log_normal" else value)

    quantile(0.5)
    spacing = step or 1
    if kind in ("int_uniform", "q_uniform") and (high - low) / spacing < _MOST_GRID_VALUES:
        # A grid steps from `min`, though a random draw is a multiple of `q`.
        values = [
            round(low + n * spacing, 12) for n in range(int((high - low) / spacing + 1e-9) + 1)
        ]
        whole = isinstance(spacing, int) and low.is_integer()
        return Parameter([int(value) if whole else value for value in values], quantile)
    return Parameter(None, quantile)
