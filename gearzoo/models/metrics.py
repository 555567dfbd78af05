"""The figures that every split reports, and the calibration of confidence."""

import math

import torch
from torch import Tensor
from torchmetrics.functional.classification import (
    multiclass_calibration_error,
    multiclass_confusion_matrix,
    multilabel_f1_score,
)

from gearzoo.spec import DataSpec


def confusion_matrix(predicted: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Counts of windows: a row per true class, a column per predicted class."""
    return multiclass_confusion_matrix(predicted, labels, classes, validate_args=False)


def class_weights(labels: Tensor) -> Tensor:
    """A weight per window, such that the weights add up to 1 and every class counts alike."""
    counts = torch.bincount(labels)
    return 1 / (counts[labels] * counts.count_nonzero())


def classification_metrics(
    probabilities: Tensor, labels: Tensor, spec: DataSpec, *, detailed: bool = False
) -> dict[str, float]:
    """Fractions from 0 to 1. Means over classes cover the classes that occur."""
    predicted = probabilities.argmax(1)
    matrix = confusion_matrix(predicted, labels, spec.num_classes).double()
    right, actual, claimed = matrix.diag(), matrix.sum(1), matrix.sum(0)
    recall = right / actual
    metrics = {
        "accuracy": right.sum() / actual.sum(),
        "balanced_accuracy": recall.nanmean(),
        "f1": (2 * right / (actual + claimed)).nanmean(),
    }
    if detailed:
        metrics["calibration_error"] = multiclass_calibration_error(
            probabilities, labels, spec.num_classes, validate_args=False
        )
        metrics |= {f"recall/{name}": value for name, value in zip(spec.classes, recall)}
    if detailed and len(spec.components) > 1:
        faults = torch.tensor(spec.fault_matrix(), device=labels.device).long()
        scores = multilabel_f1_score(
            faults[predicted], faults[labels], len(spec.components), average="none"
        )
        scores[faults[labels].sum(0) == 0] = math.nan
        metrics |= {f"component_f1/{name}": value for name, value in zip(spec.components, scores)}
    return {name: float(value) for name, value in metrics.items() if not value.isnan()}


def fit_temperature(scores: Tensor, labels: Tensor) -> float:
    """The temperature at which `softmax(scores / temperature)` is likeliest for these labels."""
    from scipy.optimize import minimize_scalar

    scores, labels = scores.detach().double().cpu(), labels.cpu()
    spread = float(scores.std(1).mean())
    if not 0 < spread < math.inf:
        return 1.0
    weights = class_weights(labels)
    # As in Platt scaling: n right answers do not prove an error rate below 1 / (n + 2).
    doubt = 1 / (len(labels) + 2)
    target = (1 - doubt) * scores.gather(1, labels[:, None])[:, 0] + doubt * scores.mean(1)

    def surprise(log_sharpness: float) -> float:
        sharpness = math.exp(log_sharpness) / spread
        return float((weights * ((scores * sharpness).logsumexp(1) - target * sharpness)).sum())

    best = minimize_scalar(surprise, bounds=(-5, 6), method="bounded", options={"xatol": 1e-2})
    return spread / math.exp(best.x)
