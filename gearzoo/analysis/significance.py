"""From the p-values of a table's pairs to what the table says."""

from collections.abc import Mapping

from gearzoo.core.statistics import holm

METRIC = "test/balanced_accuracy"
ALPHA = 0.05
Pair = tuple[int, int]


def adjusted(p_values: Mapping[Pair, float | None]) -> dict[Pair, float]:
    """After Holm's correction, for the pairs that can be tested."""
    testable = {pair: p for pair, p in p_values.items() if p is not None}
    return dict(zip(testable, holm(list(testable.values()))))


def beaten(place: int, p_values: Mapping[Pair, float]) -> list[int]:
    return [other + 1 for (one, other), p in p_values.items() if one == place and p < ALPHA]


def verdict(p: float | None) -> str:
    return "not testable" if p is None else f"{'real' if p < ALPHA else 'not shown'} (p = {p:.2g})"
