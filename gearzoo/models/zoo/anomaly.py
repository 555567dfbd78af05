"""anomaly: how far a window's phase and spectral shape lie from the healthy machine's."""

from collections import OrderedDict

from torch import Tensor, nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Positive, Share
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.detector import Detector
from gearzoo.models.layers.discriminant import CrossSpectra
from gearzoo.models.layers.spread import Mahalanobis

#: A window is cut into at least this many segments' lengths, to average over.
_FEWEST_SEGMENTS = 8


class Smoothed(nn.Module):
    """Means over neighbouring frequencies, which a change of speed moves a tone between."""

    def __init__(self, bins: int, width: int) -> None:
        super().__init__()
        self.bins, self.width = bins, min(width, bins)

    def forward(self, features: Tensor) -> Tensor:
        rows = features.reshape(features.shape[0], -1, self.bins)
        return nn.functional.avg_pool1d(rows, self.width).flatten(1)


@register_model("anomaly")
class Anomaly(Detector):
    """Learns from healthy recordings alone: a Mahalanobis distance on phase and spectral shape.

    Args:
        false_alarm_rate: The share of healthy windows that may lie above the threshold.
        segment: The samples in each Fourier transform.
        smoothing: How many neighbouring frequencies are averaged.
        shape_weight: The weight of the spectrum's shape, against the phase between sensors.
        shrinkage: How far the covariance is drawn towards equal variances.
    """

    source = "gearzoo"
    recipe = Recipe(epochs=1)
    window_seconds = 0.5

    def __init__(
        self,
        spec: DataSpec,
        false_alarm_rate: Share = 0.001,
        segment: Count = 2048,
        smoothing: Count = 3,
        shape_weight: Positive = 0.02,
        shrinkage: Share = 0.8,
    ) -> None:
        super().__init__(spec, false_alarm_rate=false_alarm_rate)
        segment = min(segment, max(16, spec.window // _FEWEST_SEGMENTS))
        spectra = CrossSpectra(spec.channels, spec.window, segment, shape_weight)
        smoothed = Smoothed(spectra.frames.bins, smoothing)
        self.net = nn.Sequential(
            OrderedDict(spectra=spectra, smoothed=smoothed, distance=Mahalanobis(shrinkage))
        )
