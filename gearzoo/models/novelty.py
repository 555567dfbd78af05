"""Telling a fault that training never saw from those that it did."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from gearzoo.core.batch import Batch
from gearzoo.models.layers.discriminant import CrossSpectra
from gearzoo.models.layers.fitted import Batches, FittedLayer, first
from gearzoo.models.layers.scaling import UnitLevel
from gearzoo.models.layers.spread import clusters, means_by

#: In a shorter window, chance moves the spectrum more than a fault does.
SHORTEST_WINDOW = 8192
_SEGMENT, _MOST_CHANNELS = 1024, 3
_SAMPLE_WINDOWS, _SAMPLE_VALUES, _FEWEST_WINDOWS = 2048, 2**26, 16
_PER_CLASS, _PROTOTYPES, _WINDOWS_A_PROTOTYPE = 16, 128, 8
#: Speeds within this share of each other are one speed.
_SAME_SPEED = 0.04
#: The share of a left-out class, and of known windows, that may lie inside a limit.
_MISSED, _KEPT = 0.1, 0.95
#: The limit lies between these multiples of a typical known window's distance.
_LEAST_MARGIN, _MOST_MARGIN = 1.2, 2.0


class Novelty(FittedLayer):
    """The distance from a window's spectral shape and phase to the nearest class's, over a limit.

    Each class has several prototypes, for its speeds and loads. The limit lies midway between the
    known windows and where each training class would lie if it had been left out. At a speed that
    training lacks, it is what would let each training speed pass if it had been left out.
    """

    prototypes: Tensor
    deviation: Tensor
    speeds: Tensor
    #: At a speed of the training data or an unknown one, and at another.
    limits: Tensor

    def __init__(self, channels: int, window: int) -> None:
        super().__init__()
        self.level, self.channels = UnitLevel(), min(channels, _MOST_CHANNELS)
        self.spectra = CrossSpectra(self.channels, _SEGMENT, _SEGMENT, 0.1)
        self.sample = max(128, min(_SAMPLE_WINDOWS, _SAMPLE_VALUES // (channels * window)))
        self.applies = window >= SHORTEST_WINDOW
        for name in ("prototypes", "deviation", "speeds", "limits"):
            self.register_buffer(name, torch.zeros(0))

    @property
    def active(self) -> bool:
        return bool(self.prototypes.numel())

    def fit(self, batches: Batches) -> None:
        if not self.applies:
            return
        features, labels, rpm = self._collect(batches)
        if len(features) < _FEWEST_WINDOWS:
            return
        members, classes = torch.zeros_like(labels), labels.unique()
        most = max(1, min(_PER_CLASS, _PROTOTYPES // len(classes)))
        for label in classes:
            rows = features[labels == label]
            count = max(1, min(most, len(rows) // _WINDOWS_A_PROTOTYPE))
            members[labels == label] = members.max() + 1 + clusters(rows, count)
        members -= 1
        centres = means_by(features, members)
        deviation = (features - centres[members]).std(0)
        self.deviation = deviation.clamp(min=0.1 * float(deviation.median()) + 1e-6)
        self.prototypes = centres.half()  # They are most of a small model's checkpoint.
        self.speeds = (rpm[rpm > 0].log() * 200).round().unique().div(200).exp()

        distances, owned = self._distances(features), one_hot(members).float()
        own_class = (labels[:, None] == labels).float() @ owned > 0
        own_speed = _same_speed(rpm, rpm).float() @ owned > 0
        typical = distances.amin(1).median()
        others = distances.masked_fill(own_class, _MOST_MARGIN * float(typical) * 1e3).amin(1)
        usual = others.quantile(_MISSED).clamp(_LEAST_MARGIN * typical, _MOST_MARGIN * typical)
        elsewhere = distances.masked_fill(own_speed, math.inf).amin(1)
        elsewhere = elsewhere[(own_class & ~own_speed).any(1) & (rpm > 0)]
        loose = elsewhere.quantile(_KEPT) if len(elsewhere) else torch.tensor(math.inf)
        self.limits = torch.stack([usual, loose.maximum(usual)]) + 1e-6

    @torch.no_grad()
    def admit(self, batches: Batches) -> None:
        """After `fit`, settle the limits on validation windows, which shaped no prototype."""
        if self.active:
            distances = self._distances(self._collect(batches)[0]).amin(1)
            known = distances.quantile(_KEPT).maximum(_LEAST_MARGIN * distances.median())
            unknown, loose = self.limits.maximum(known)
            self.limits = torch.stack([(known * unknown).sqrt(), loose])

    def forward(self, windows: Tensor, rpm: Tensor | None = None) -> Tensor:
        distances = self._distances(self._features(windows)).amin(1)
        if rpm is None or not self.speeds.numel():
            return distances / self.limits[0]
        new_speed = (rpm > 0) & ~_same_speed(rpm, self.speeds).any(1)
        return distances / self.limits[new_speed.long()]

    def _collect(self, batches: Batches) -> list[Tensor]:
        rows = [
            (self._features(b.windows), b[1], torch.zeros(len(b[1])) if b.rpm is None else b.rpm)
            for b in map(Batch.of, first(self.sample, batches))
        ]
        return [torch.cat(column) for column in zip(*rows)]

    def _features(self, windows: Tensor) -> Tensor:
        features: Tensor = self.spectra(self.level(windows[:, : self.channels]))
        return features

    def _distances(self, features: Tensor) -> Tensor:
        prototypes = self.prototypes.float()
        origin = prototypes.mean(0)
        ours, theirs = ((rows - origin) / self.deviation for rows in (features, prototypes))
        squares = ours.square().sum(1, keepdim=True) + theirs.square().sum(1) - 2 * ours @ theirs.T
        return squares.clamp(min=0).sqrt()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        for name, buffer in self.named_buffers(recurse=False):
            state.setdefault(prefix + name, buffer)  # Format 1 has no such check, and gains none.
        super()._load_from_state_dict(state, prefix, *rest)


def _same_speed(rpm: Tensor, others: Tensor) -> Tensor:
    return (rpm[:, None] - others).abs() <= _SAME_SPEED * others
