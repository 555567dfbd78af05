"""Confidence that means what it says: one temperature, fitted on validation data."""

import math

import torch
from torch import Tensor


def class_weights(labels: Tensor) -> Tensor:
    """A weight per window, such that the weights add up to 1 and every class counts alike."""
    counts = torch.bincount(labels)
    return 1 / (counts[labels] * counts.count_nonzero())


def calibrated(scores: Tensor, temperature: Tensor) -> Tensor:
    return (scores / temperature.to(scores.device)).softmax(-1)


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
