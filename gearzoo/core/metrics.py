"""Every metric's direction and range."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    lower_is_better: bool
    lowest: float = 0.0
    highest: float = 1.0
    #: Whether every epoch's validation gives it, so that a fit or a sweep can go by it.
    selects: bool = False

    @property
    def is_fraction(self) -> bool:
        return self.highest == 1


METRICS = {
    "loss": Metric(True, -math.inf, math.inf, selects=True),
    "nll": Metric(True, highest=math.inf, selects=True),
    "accuracy": Metric(False, selects=True),
    "balanced_accuracy": Metric(False, selects=True),
    "f1": Metric(False, selects=True),
    "auroc": Metric(False, selects=True),
    "recall": Metric(False),
    "component_f1": Metric(False),
    "calibration_error": Metric(True),
    "unfamiliar": Metric(True),
    "file_accuracy": Metric(False),
    "false_alarms": Metric(True),
    "missed_faults": Metric(True),
}
OBJECTIVES = tuple(f"val/{name}" for name, metric in METRICS.items() if metric.selects)


def metric_of(key: str) -> Metric | None:
    """The entry for a key such as `val/loss` or `test/recall/healthy`. A user's own has none."""
    return METRICS.get(key.split("/")[1] if "/" in key else key)


def is_fraction(key: str) -> bool:
    return bool((metric := metric_of(key)) and metric.is_fraction)
