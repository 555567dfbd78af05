"""The figures that every split reports."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torchmetrics.functional.classification import (
    binary_auroc,
    multiclass_calibration_error,
    multiclass_confusion_matrix,
    multilabel_f1_score,
)

from gearzoo.core.spec import DataSpec
from gearzoo.tasks.calibration import calibrated, class_weights
from gearzoo.tasks.predictions import Indices, Predictions
from gearzoo.tasks.scoring import Scored


def confusion_matrix(predicted: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Counts of windows: a row per true class, a column per predicted class."""
    return multiclass_confusion_matrix(predicted, labels, classes, validate_args=False)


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


def split_metrics(
    scored: Scored, spec: DataSpec, temperature: Tensor, split: str
) -> dict[str, float]:
    """Every figure of a split, by its full key. Only thorough scoring gives the detailed ones."""
    (labels, losses), thorough = scored.labelled(), scored.strangeness is not None
    probabilities, weights = calibrated(scored.scores, temperature), class_weights(labels)
    metrics = classification_metrics(probabilities, labels, spec, detailed=thorough)
    # Classes weigh alike, so that early stopping cannot gain by ignoring a small one.
    metrics["loss"] = float((losses * weights).sum())
    if split != "train":
        surprises = cross_entropy(scored.scores / temperature.cpu(), labels, reduction="none")
        metrics["nll"] = float((surprises * weights).sum())
    if spec.detects and len(labels.unique()) == 2:
        # By rank, since probabilities far from the threshold round to 0 or 1.
        ranks = scored.scores.diff()[:, 0].unique(return_inverse=True)[1]
        metrics["auroc"] = round(float(binary_auroc(ranks / len(ranks), labels)), 6)
    if thorough:
        metrics["unfamiliar"] = float(scored.unfamiliar.float().mean())
    return {f"{split}/{name}": value for name, value in metrics.items()}


def check_finite(scored: Scored, split: str) -> Scored:
    if not (scored.scores.isfinite().all() and scored.labelled()[1].isfinite().all()):
        raise FloatingPointError(f"the model gives NaN or infinity on the {split} split")
    return scored


def predictions_of(
    scored: Scored, temperature: Tensor, recording: Indices, start: Indices, groups: Indices
) -> Predictions:
    """`groups` has a number for each recording of the table."""
    probabilities, labels = calibrated(scored.scores, temperature), scored.labelled()[0]
    unfamiliar = scored.unfamiliar.numpy()
    return Predictions(
        probabilities.numpy(), labels.numpy(), recording, start, unfamiliar, groups[recording]
    )


def confusion_counts(scored: Scored) -> list[list[int]]:
    labels, classes = scored.labelled()[0], scored.scores.shape[1]
    return confusion_matrix(scored.scores.argmax(1), labels, classes).tolist()
