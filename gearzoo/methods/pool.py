"""What a model makes of unlabelled recordings, once its batch norm has been refitted on them."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gearzoo.data.module import VibrationData
from gearzoo.data.windows import Indices, Windows
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers.spread import means_by
from gearzoo.tasks.scoring import score_batch

_SAMPLE_WINDOWS, _SAMPLE_VALUES, _FEWEST_A_RECORDING = 1024, 2**24, 4
#: Recordings whose class probabilities differ by less than this share one vote.
_ALIKE = 0.25
#: A pool is varied if it shows more than this share of the classes, and if knowing a window's
#: recording tells this share of what there is to know about its class.
_LEAST_CLASSES, _LEAST_INFORMATION = 2 / 3, 0.2


@dataclass(frozen=True)
class Reading:
    """A row per unlabelled recording, in the order of their numbers."""

    probabilities: Tensor
    #: They add up to 1. A hundred recordings of one healthy state weigh as much as one of a fault.
    weights: Tensor

    @property
    def classes_shown(self) -> int:
        return len(self.probabilities.argmax(1).unique())

    @property
    def varied(self) -> bool:
        """Whether the pool's statistics can stand for the machine's, and not for a few classes."""
        classes, entropy = self.probabilities.shape[1], torch.special.entr
        overall = entropy(self.weights @ self.probabilities).sum()
        information = float(overall - self.weights @ entropy(self.probabilities).sum(1))
        enough = self.classes_shown > _LEAST_CLASSES * classes
        return enough and information > _LEAST_INFORMATION * math.log(classes)

    @property
    def labels(self) -> Tensor:
        """A class that the new condition favours in every recording is discounted."""
        favour = (self.weights @ self.probabilities).clamp(min=0.25 / self.probabilities.shape[1])
        return (self.probabilities / favour.sqrt()).argmax(1)


def refit_batch_norm(model: Classifier, data: VibrationData) -> Reading:
    windows, spec = data.unlabelled_windows, model.spec
    recordings, members = np.unique(windows.recording, return_inverse=True)
    size = max(128, min(_SAMPLE_WINDOWS, _SAMPLE_VALUES // (spec.channels * spec.window)))
    each = max(_FEWEST_A_RECORDING, size // len(recordings))
    owners = np.repeat(np.arange(len(recordings)), each)
    sample = _draw(windows, members, owners)

    def probabilities() -> Tensor:
        scores = [score_batch(model.eval(), b, thorough=False).scores for b in data.loader(sample)]
        chances = (torch.cat(scores) / model.temperature).softmax(1).cpu()
        return means_by(chances, torch.from_numpy(owners))

    before = probabilities()
    kin = [
        (1 - torch.cdist(rows, before, p=1) / 2 / _ALIKE).relu().sum(1)
        for rows in before.split(512)
    ]
    weights = 1 / torch.cat(kin)
    weights /= weights.sum()
    # Evenly by weight, where a random draw would add noise to every statistic.
    drawn = torch.searchsorted(weights.cumsum(0), (torch.arange(size) + 0.5) / size)
    _refit(
        model, data, _draw(windows, members, drawn.clamp(max=len(weights) - 1).numpy()).shuffled()
    )
    return Reading(probabilities(), weights)


def _draw(windows: Windows, members: Indices, owners: Indices) -> Windows:
    """A random window of each of these recordings."""
    order, counts = np.argsort(members, kind="stable"), np.bincount(members)
    places = (torch.rand(len(owners), dtype=torch.float64).numpy() * counts[owners]).astype(int)
    return windows[order[(np.cumsum(counts) - counts)[owners] + places]]


def batch_norms(model: nn.Module) -> list[nn.modules.batchnorm._BatchNorm]:
    return [m for m in model.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]


@torch.no_grad()
def _refit(model: Classifier, data: VibrationData, sample: Windows) -> None:
    momenta, loader = {layer: layer.momentum for layer in batch_norms(model)}, data.loader(sample)
    loader.batch_size = max(loader.batch_size, 64)
    for layer in momenta:
        layer.train().reset_running_stats()
        layer.momentum = None
    for batch in loader:
        score_batch(model, batch, thorough=False)
    for layer, momentum in momenta.items():
        layer.eval().momentum = momentum
