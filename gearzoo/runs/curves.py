"""One curve from the histories of several seeds."""

from collections.abc import Sequence
from statistics import fmean

from gearzoo.core.metrics import metric_of
from gearzoo.runs.folder import Epoch


def mean_curve(histories: Sequence[list[Epoch]], length: int) -> list[Epoch]:
    """A seed that stopped early stays at its last epoch's values."""
    curve = []
    for epoch in range(length):
        rows = [history[min(epoch, len(history) - 1)] for history in histories if history]
        means = {key: fmean(row[key] for row in rows if key in row) for key in rows[0]}
        curve.append(means | {"epoch": epoch + 1})
    return curve


def kept_so_far(history: list[Epoch], monitor: str) -> list[Epoch]:
    """Each epoch, with the validation figures of the one that would be kept if the fit ended."""
    metric = metric_of(monitor)
    sign, rows, best = 1 if metric and metric.lower_is_better else -1, [], None
    for row in history:
        if monitor in row and (best is None or sign * row[monitor] < sign * best[monitor]):
            best = row
        rows.append(row | {k: v for k, v in (best or {}).items() if k.startswith("val/")})
    return rows
