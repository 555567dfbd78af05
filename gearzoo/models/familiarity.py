"""Telling whether a window is like any that the model trained on."""

import torch
from torch import Tensor

from gearzoo.models.layers.fitted import Batches, FittedLayer, collect, first
from gearzoo.models.layers.scaling import centre
from gearzoo.models.layers.transforms import Frames, band_means

_SAMPLE_WINDOWS, _SAMPLE_VALUES = 1024, 2**23
_SEGMENT, _BANDS = 256, 16
#: No band's log power counts as steadier than this, so a sensor's slight drift stays familiar.
_LEAST_DEVIATION = 0.25
#: How much farther than the farthest 1 % of training windows a familiar window may lie.
_MARGIN = 1.5


class Familiarity(FittedLayer):
    """The distance from a window's band powers to the nearest class; above 1 it is unfamiliar.

    It reads the raw signal and not the network, which may scale wrong units away and is confident
    about anything far from its data.
    """

    whiteners: Tensor
    means: Tensor
    limit: Tensor

    def __init__(self, channels: int, window: int) -> None:
        super().__init__()
        segment = max(4, min(window, _SEGMENT))
        self.frames = Frames(segment, segment // 2)
        self.bands = min(_BANDS, self.frames.bins + 1)
        self.sample = max(256, min(_SAMPLE_WINDOWS, _SAMPLE_VALUES // (channels * window)))
        size = channels * self.bands
        self.register_buffer("whiteners", torch.zeros(1, size, size))
        self.register_buffer("means", torch.zeros(1, 1, size))
        self.register_buffer("limit", torch.ones(()))

    def fit(self, batches: Batches) -> None:
        sample = first(self.sample, batches)
        features, labels = collect((self._features(windows), y) for windows, y in sample)
        classes = [features[labels == label].double() for label in labels.unique()]
        floor = _LEAST_DEVIATION**2 * torch.eye(features.shape[1])
        roots = [torch.linalg.cholesky(rows.T.cov(correction=0) + floor) for rows in classes]
        self.whiteners = torch.stack(roots).inverse().mT.float().contiguous()
        self.means = torch.stack([rows.mean(0, keepdim=True) for rows in classes]).float()
        typical = features.shape[1] ** 0.5
        self.limit = _MARGIN * self._distance(features).quantile(0.99).clamp(min=typical)

    def forward(self, windows: Tensor) -> Tensor:
        return self._distance(self._features(windows)) / self.limit

    def _features(self, windows: Tensor) -> Tensor:
        power = self.frames.power(centre(windows)).mean(-2)
        bands = band_means(power, self.bands)
        return torch.log(bands.clamp(1e-30, 1e30)).flatten(1)

    def _distance(self, features: Tensor) -> Tensor:
        return ((features - self.means) @ self.whiteners).square().sum(-1).amin(0).sqrt()
