"""InceptionTime, as a single network."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Counts
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import GlobalAverage, Residual, conv, conv_block
from gearzoo.models.layers.scaling import Scaling


class InceptionModule(nn.Module):
    """A bottleneck into convolutions of several lengths, beside a pooled path."""

    def __init__(self, inputs: int, filters: int, kernels: tuple[int, ...]) -> None:
        super().__init__()
        self.bottleneck = conv(inputs, filters, 1, bias=False)
        self.paths = nn.ModuleList(conv(filters, filters, k | 1, 1, k // 2, False) for k in kernels)
        self.pooled = nn.Sequential(
            nn.MaxPool2d((1, 3), 1, (0, 1)), conv(inputs, filters, 1, bias=False)
        )
        self.norm = nn.BatchNorm2d(filters * (len(kernels) + 1))

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.bottleneck(features)
        paths = [*(path(narrow) for path in self.paths), self.pooled(features)]
        joined: Tensor = self.norm(torch.cat(paths, 1))
        return joined.relu()


@register_model("inception_time")
class InceptionTime(Classifier):
    """A strided stem, then Inception modules with a shortcut over every three.

    Args:
        width: The filters in each branch of a module.
        kernels: The kernel of each branch.
        blocks: How many groups of three modules there are.
        scaling: How windows are scaled: `training`, `level`, `minmax` or `none`.
    """

    source = "Ismail Fawaz et al., Data Mining and Knowledge Discovery 34, 2020"
    recipe = Recipe(epochs=12, lr=1e-2, mixed_precision=True, cuda_graph=True)

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 16,
        kernels: Counts = (19, 9, 5),
        blocks: Count = 2,
        scaling: Scaling = "training",
    ) -> None:
        super().__init__(spec, scaling)
        channels = width * (len(kernels) + 1)
        layers = OrderedDict[str, nn.Module](
            stem=conv_block(spec.channels, channels, 64, 16, stem=True),
            stride=conv_block(channels, channels, 3, 2),
        )
        for block in range(1, blocks + 1):
            body = nn.Sequential(*(InceptionModule(channels, width, kernels) for _ in range(3)))
            shortcut = conv_block(channels, channels, 1, 1, nn.Identity)
            layers[f"block{block}"] = Residual(body, shortcut)
        layers |= {"average": GlobalAverage(), "head": nn.Linear(channels, spec.num_classes)}
        self.net = nn.Sequential(layers)
