"""The base class of models that learn from healthy data alone."""

from dataclasses import replace

import torch
from torch import Tensor

from gearzoo.config.schema import Share
from gearzoo.core.names import ANOMALOUS
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers.scaling import Scaling
from gearzoo.tasks.scoring import Scored


class Detector(Classifier):
    """Raw windows in, scores of the two classes healthy and `anomalous` out.

    A subclass sets `self.net`, which maps scaled windows to one number each: the higher, the
    stranger. Training lowers that number on healthy windows, as an autoencoder's error. The
    threshold comes from healthy validation windows.

    Args:
        spec: The shape of the data.
        scaling: How windows are scaled before `net`.
        false_alarm_rate: The share of healthy windows that may lie above the threshold.

    Example:
        >>> class Loudness(gearzoo.Detector):
        ...     def measure(self, windows):
        ...         return self.scale(windows).std((1, 2)).log()
    """

    #: What a typical healthy window measures, and what a barely anomalous one does.
    bounds: Tensor

    def __init__(
        self, spec: DataSpec, scaling: Scaling = "training", false_alarm_rate: Share = 0.001
    ) -> None:
        healthy = spec.healthy or spec.classes[0]
        super().__init__(
            replace(spec, classes=(healthy, ANOMALOUS), healthy=healthy, faults={}), scaling
        )
        self.false_alarm_rate = false_alarm_rate
        self.novelty.applies = False  # Any fault is new to a detector.
        self.register_buffer("bounds", torch.tensor([0.0, 1.0]))

    def measure(self, windows: Tensor) -> Tensor:
        """How strange each raw window is, in any unit."""
        measures: Tensor = self.net(self.scale(windows))
        return measures.reshape(-1)

    def forward(self, windows: Tensor) -> Tensor:
        return self._with_levels(self._scores(self._measured(self.checked(windows))), windows)

    def step(self, windows: Tensor, labels: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        measures = self._measured(windows).float()
        scores = self._scores(measures)
        return measures * (labels == 0), scores if self.training else self._with_levels(
            scores, windows
        )

    def judge(
        self, scores: Tensor, windows: Tensor, kinematics: tuple[Tensor, ...], rpm: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """What another model would call unfamiliar is anomalous."""
        return torch.zeros_like(scores[:, 0]), scores[:, 1] + 1

    def calibrate(self, validation: Scored) -> Scored:
        from scipy.stats import t as student

        typical, threshold = self.bounds.tolist()
        labels, losses = validation.labelled()
        measures = losses.where(
            labels == 0, threshold + validation.scores[:, 1] * (threshold - typical)
        )
        healthy = measures[labels == 0].double()
        count, rate = max(2, len(healthy)), self.false_alarm_rate
        mean, deviation = float(healthy.mean()), float(healthy.std(correction=0))
        deviation = max(deviation * ((count + 1) / (count - 1)) ** 0.5, 1e-5 * abs(mean), 1e-12)
        # A few windows show no tail, so the bound of a normal one stands in for it.
        margin = max(
            float(student.isf(rate, count - 1)) * deviation,
            float(healthy.quantile(1 - rate)) - mean,
            0.01 * deviation,
        )
        self.bounds.copy_(torch.tensor([mean, mean + margin]))
        self.temperature.fill_(deviation / margin / 2)
        return replace(validation, scores=self._scores(measures))

    def _measured(self, windows: Tensor) -> Tensor:
        return self.measure(windows.clone())  # It may work in place, and the levels are read next.

    def _with_levels(self, scores: Tensor, windows: Tensor) -> Tensor:
        """A band far louder or quieter than in training is anomalous, whatever the measure says."""
        excess = self.strangeness(windows) - 1
        raised = torch.where(
            (excess > 0) & (self.fitted > 0), excess.maximum(scores[:, 1]), scores[:, 1]
        )
        return torch.stack([scores[:, 0], raised], 1)

    def _scores(self, measures: Tensor) -> Tensor:
        typical, threshold = self.bounds.to(measures.device).unbind()
        excess = (measures - threshold) / (threshold - typical)
        return torch.stack([torch.zeros_like(excess), excess], 1)
