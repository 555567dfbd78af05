"""Scoring a trained model on a set of windows."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from gearzoo.models.classifier import Classifier
from gearzoo.models.metrics import class_weights, classification_metrics, confusion_matrix


@dataclass(frozen=True)
class Scored:
    """One row per window, on the CPU."""

    losses: Tensor
    scores: Tensor
    unfamiliar: Tensor
    labels: Tensor

    def metrics(self, model: Classifier, split: str) -> dict[str, float]:
        if not (self.scores.isfinite().all() and self.losses.isfinite().all()):
            raise FloatingPointError(f"the model gives NaN or infinity on the {split} split")
        probabilities = model.calibrated(self.scores)
        metrics = classification_metrics(probabilities, self.labels, model.spec, detailed=True)
        metrics["loss"] = float((self.losses * class_weights(self.labels)).sum())
        metrics["unfamiliar"] = float(self.unfamiliar.float().mean())
        return {f"{split}/{name}": value for name, value in metrics.items()}

    def confusion(self) -> list[list[int]]:
        return confusion_matrix(self.scores.argmax(1), self.labels, self.scores.shape[1]).tolist()


@torch.no_grad()
def score(model: Classifier, batches: Iterable[tuple[Tensor, Tensor]]) -> Scored:
    model.eval()
    rows = []
    for windows, labels in batches:
        windows, labels = windows.to(model.device), labels.to(model.device)
        losses, scores = model.step(windows, labels)
        rows.append((losses.expand(len(labels)), scores, model.familiarity(windows) > 1, labels))
    return Scored(*(torch.cat(column).cpu() for column in zip(*rows)))
