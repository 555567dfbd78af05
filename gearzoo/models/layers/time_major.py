"""Layers that train faster on a CPU by keeping time, not the batch, outermost in memory.

A short sequence is little work for one call of a convolution's kernel. Seen as one image of
time × batch, a batch has long rows and strides only between them. Only the order in memory
changes: shapes and weights are those of `conv.py`, and each layer keeps the order that it gets.
Torch's own norm and pooling are slow on such features.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_TO_IMAGE, _FROM_IMAGE = (2, 1, 3, 0), (3, 1, 0, 2)
#: Beyond these, as in float32, the usual order is as fast or faster.
_LEAST_BATCH, _LONGEST = 32, 256


def time_major_where_faster(features: Tensor) -> Tensor:
    if not (features.is_cpu and torch.is_autocast_enabled("cpu")):
        return features
    if len(features) < _LEAST_BATCH or features.shape[3] > _LONGEST:
        return features
    image, dtype = features.permute(_TO_IMAGE), torch.get_autocast_dtype("cpu")
    return image.to(dtype, memory_format=torch.channels_last).permute(_FROM_IMAGE)


class TimeMajorConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not _is_time_major(input):
            return super().forward(input)
        # Transposed, its gradient would have strides that distributed training warns about.
        upright = self.weight.view(self.out_channels, self.in_channels, -1, 1)
        weight = upright.to(input.dtype, memory_format=torch.channels_last)
        image, stride, padding = input.permute(_TO_IMAGE), self.stride[::-1], self.padding[::-1]
        return functional.conv2d(image, weight, self.bias, stride, padding).permute(_FROM_IMAGE)


class TimeMajorNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        if not _is_time_major(input):
            return super().forward(input)
        return super().forward(input.permute(_TO_IMAGE)).permute(_FROM_IMAGE)


class GELU(nn.GELU):
    """GELU for features in either order. Torch's faster kernel takes only contiguous ones."""

    def forward(self, input: Tensor) -> Tensor:
        if _is_time_major(input):
            return super().forward(input.permute(2, 3, 0, 1)).permute(2, 3, 0, 1)
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _is_time_major(features: Tensor) -> bool:
    return not torch.compiler.is_exporting() and features.stride(0) < features.stride(3)
