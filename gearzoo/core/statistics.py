"""Intervals and tests, over seeds and over recordings."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NotRequired

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

Floats = NDArray[np.float64]


class Statistic(TypedDict):
    mean: float
    #: The sample standard deviation. One repeat has none, and no interval.
    std: float | None
    ci95: list[float] | None
    values: list[float]
    #: The interval over the test recordings or groups.
    ci95_recordings: NotRequired[list[float] | None]


def statistic(
    values: Sequence[float], lowest: float = -math.inf, highest: float = math.inf
) -> Statistic:
    """Mean, deviation and Student's 95 % interval, which is cut to the range of the metric."""
    mean = fmean(values)
    if len(values) < 2:
        return {"mean": mean, "std": None, "ci95": None, "values": list(values)}
    std = stdev(values)
    interval = _student(mean, std / math.sqrt(len(values)), len(values), lowest, highest)
    return {"mean": mean, "std": std, "ci95": interval, "values": list(values)}


def weighted_interval(fractions: Floats, weights: Floats) -> list[float] | None:
    """Student's 95 % interval of a weighted mean. The weights add up to 1."""
    if len(fractions) < 2:
        return None
    mean = float(weights @ fractions)
    return _student(mean, _weighted_error(fractions, weights), len(fractions), 0, 1)


def exact_interval(fraction: float, count: int) -> list[float]:
    """Clopper and Pearson's 95 % interval, which stays wide when all of a few trials succeed."""
    from scipy.special import betaincinv

    hits, misses = fraction * count, (1 - fraction) * count
    return [
        float(betaincinv(hits, misses + 1, 0.025)) if hits > 0 else 0.0,
        float(betaincinv(hits + 1, misses, 0.975)) if misses > 0 else 1.0,
    ]


def welch(one: Sequence[float], other: Sequence[float]) -> float | None:
    """The p-value of equal means over seeds. One seed shows no scatter to test against."""
    if min(len(one), len(other)) < 2:
        return None
    gap = fmean(one) - fmean(other)
    variances = [stdev(values) ** 2 / len(values) for values in (one, other)]
    if not sum(variances):
        return float(gap == 0)
    spread = sum(v**2 / (len(values) - 1) for v, values in zip(variances, (one, other)))
    return _p_value(gap, math.sqrt(sum(variances)), sum(variances) ** 2 / spread)


def paired(differences: Floats, weights: Floats, inflation: float = 1.0) -> float | None:
    """The p-value of a weighted mean difference of 0, with its variance times `inflation`."""
    if (count := len(differences)) < 2:
        return None
    error = _weighted_error(differences, weights) * math.sqrt(inflation)
    gap = float(weights @ differences)
    if error < 1e-12:  # Equal differences prove no more than their signs do.
        return 1.0 if abs(gap) < 1e-12 else 2.0 ** (1 - count)
    return _p_value(gap, error, count - 1)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, running = [0.0] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = min(1.0, max(running, (len(p_values) - place) * p_values[index]))
        adjusted[index] = running
    return adjusted


def _weighted_error(values: Floats, weights: Floats) -> float:
    influence = weights * (values - weights @ values)
    return math.sqrt(len(values) / (len(values) - 1) * (influence @ influence))


def _student(mean: float, error: float, count: int, lowest: float, highest: float) -> list[float]:
    from scipy.special import stdtrit

    reach = float(stdtrit(count - 1, 0.975)) * error
    return [min(highest, max(lowest, mean - reach)), min(highest, mean + reach)]


def _p_value(gap: float, error: float, freedom: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(gap) / error))
