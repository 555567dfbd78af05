"""gearnet: three experts that fail in different ways, each trained alone, and then summed."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, NonNegative, Positive, Share
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import GlobalAverage, Stem, UnitLevel, conv_block, max_pool
from gearzoo.models.layers.discriminant import CrossSpectra, Discriminant

_DECIMATION = 4


class BandSplit(nn.Module):
    """The lowest quarter of the band at a quarter of the rate, and the rest at the full rate."""

    kernel: Tensor

    def __init__(self) -> None:
        super().__init__()
        step, reach = _DECIMATION, 4 * _DECIMATION
        lags = torch.arange(-reach, reach + 1)
        low_pass = torch.sinc(0.9 * lags / step) * torch.hamming_window(len(lags), periodic=False)
        # One row per position in a run of `step` samples: the filter as a convolution over runs.
        rows = [functional.pad(low_pass, (phase, step - 1 - phase)) for phase in range(step)]
        kernel = (torch.stack(rows) / low_pass.sum()).unflatten(1, (-1, step)).transpose(1, 2)
        self.register_buffer("kernel", kernel.unsqueeze(2).contiguous(), persistent=False)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        windows = windows[..., : windows.shape[-1] // _DECIMATION * _DECIMATION]
        runs = windows.reshape(-1, 1, windows.shape[-1] // _DECIMATION, _DECIMATION)
        with torch.autocast(windows.device.type, enabled=False):
            low = functional.conv2d(runs.permute(0, 3, 1, 2), self.kernel, padding=(0, 4))
        low = low.permute(0, 2, 3, 1).reshape(windows.shape)
        return low[..., ::_DECIMATION], windows - low


def listener(spec: DataSpec, width: int, kernel: int, stride: int) -> nn.Sequential:
    """A filter bank and three convolutions, averaged over time, at any signal level."""
    return nn.Sequential(
        OrderedDict(
            level=UnitLevel(),
            filters=Stem(spec.channels, width, kernel, stride, kernel // 2, bias=False),
            # Pooling comes first, so that norm and activation see a quarter of the values.
            peaks=nn.Sequential(max_pool(4), nn.BatchNorm2d(width), nn.ReLU()),
            conv2=conv_block(width, 64, 3),
            conv3=conv_block(64, 64, 3, 2),
            conv4=conv_block(64, 96, 3, 2),
            average=GlobalAverage(),
            head=nn.Linear(96, spec.num_classes),
        )
    )


@register_model("gearnet")
class GearNet(Classifier):
    """Low-band and high-band CNNs plus a cross-spectral discriminant, for unseen conditions.

    Args:
        low_width: The filters of the low-band CNN.
        high_width: The filters of the high-band CNN.
        crop: The samples of a window that the CNNs train on.
        segment: The samples in each of the discriminant's Fourier transforms.
        shape_weight: The weight of the spectrum's shape, against the phase between sensors.
        shrinkage: How far the discriminant's covariance is drawn towards equal variances.
        high_weight: The high-band CNN's vote, where the low-band one has 1.
        spectral_weight: The discriminant's vote.
    """

    source = "gearzoo"
    recipe = Recipe(
        epochs=15,
        lr=8e-3,
        weight_decay=0.05,
        label_smoothing=0.1,
        mixed_precision=True,
        cuda_graph=True,
    )

    def __init__(
        self,
        spec: DataSpec,
        low_width: Count = 96,
        high_width: Count = 48,
        crop: Count = 2048,
        segment: Count = 1024,
        shape_weight: Positive = 0.1,
        shrinkage: Share = 0.8,
        high_weight: NonNegative = 0.5,
        spectral_weight: NonNegative = 0.1,
    ) -> None:
        super().__init__(spec)
        self.crop = crop
        self.bands = BandSplit()
        self.low_band = listener(spec, low_width, 32, 4)
        self.high_band = listener(spec, high_width, 64, 16)
        self.spectra = CrossSpectra(spec.channels, spec.window, segment, shape_weight)
        self.discriminant = Discriminant(self.spectra.size, spec.num_classes, shrinkage)
        # Log likelihoods grow with the evidence, so in long windows the discriminant leads.
        self.weights = 1.0, high_weight, spectral_weight

    def forward(self, windows: Tensor) -> Tensor:
        return self._vote(self._opinions(self.scale(self.checked(windows))))

    def step(self, windows: Tensor, labels: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        if self.training:  # The discriminant is fitted already, and the CNNs need only a crop.
            opinions = self._listen(self.scale(self._crop(windows)))
        else:
            opinions = self._opinions(self.scale(windows))
        # Separate losses: under a joint one, an expert may lean on another and learn nothing.
        low, high = (self.loss(scores, labels) for scores in opinions[:2])
        return (low + high) / 2, self._vote(opinions)

    def _opinions(self, scaled: Tensor) -> list[Tensor]:
        spectral = self.discriminant(self.spectra(scaled))
        return [*self._listen(scaled), spectral]

    def _listen(self, scaled: Tensor) -> list[Tensor]:
        low, high = self.bands(scaled)
        return [self.low_band(low).float(), self.high_band(high).float()]

    def _vote(self, opinions: list[Tensor]) -> Tensor:
        return torch.stack([weight * scores for weight, scores in zip(self.weights, opinions)]).sum(
            0
        )

    def _crop(self, windows: Tensor) -> Tensor:
        if self.spec.window <= self.crop:
            return windows
        device = windows.device
        start = torch.randint(self.spec.window - self.crop + 1, (), device=device)
        return windows.index_select(-1, start + torch.arange(self.crop, device=device))
