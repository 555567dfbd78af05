"""Statistics over repeats."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, stdev
from typing import TypedDict


class Statistic(TypedDict):
    mean: float
    #: The sample standard deviation. One repeat has none, and no interval.
    std: float | None
    ci95: list[float] | None
    values: list[float]


def statistic(
    values: Sequence[float], lowest: float = -math.inf, highest: float = math.inf
) -> Statistic:
    """Mean, deviation and Student's 95 % interval, which is cut to the range of the metric."""
    from scipy.special import stdtrit

    mean = fmean(values)
    if len(values) < 2:
        return {"mean": mean, "std": None, "ci95": None, "values": list(values)}
    std = stdev(values)
    reach = float(stdtrit(len(values) - 1, 0.975)) * std / math.sqrt(len(values))
    interval = [max(lowest, mean - reach), min(highest, mean + reach)]
    return {"mean": mean, "std": std, "ci95": interval, "values": list(values)}


def is_fraction(metric: str) -> bool:
    kind = metric.split("/")[1] if "/" in metric else metric
    fractions = ("accuracy", "balanced_accuracy", "f1", "recall", "component_f1", "unfamiliar")
    return kind in (*fractions, "calibration_error")


def summarize(repeats: Iterable[Mapping[str, float]]) -> dict[str, Statistic]:
    """The statistics of each metric, from one mapping of metrics per repeat."""
    values: dict[str, list[float]] = {}
    for metrics in repeats:
        for name, value in metrics.items():
            values.setdefault(name, []).append(value)
    return {
        name: statistic(found, 0, 1) if is_fraction(name) else statistic(found)
        for name, found in values.items()
    }
