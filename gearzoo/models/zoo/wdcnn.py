"""The deep CNN with a wide first kernel."""

from collections import OrderedDict

import torch
from torch import nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import conv, conv_block, max_pool
from gearzoo.models.layers.conv import ConvBlock
from gearzoo.models.layers.scaling import Scaling


@register_model("wdcnn")
class WDCNN(Classifier):
    """A wide strided convolution, then four narrow ones, each with batch norm and pooling.

    Args:
        width: The channels of the first convolution. The paper has 16.
        hidden: The width of the dense layer.
        scaling: How windows are scaled: `training`, `level`, `minmax` or `none`.
    """

    source = "Zhang et al., Sensors 17(2):425, 2017"
    recipe = Recipe(epochs=20, lr=1e-2, mixed_precision=True, cuda_graph=True)

    def __init__(
        self, spec: DataSpec, width: Count = 32, hidden: Count = 100, scaling: Scaling = "training"
    ) -> None:
        super().__init__(spec, scaling)
        wide = 4 * width
        blocks = [
            conv_block(spec.channels, width, 64, 16, stem=True),
            conv_block(width, 2 * width, 3),
            conv_block(2 * width, wide, 3),
            conv_block(wide, wide, 3),
            ConvBlock(conv(wide, wide, 3, bias=False), nn.BatchNorm2d(wide), nn.ReLU()),
        ]
        self.net = nn.Sequential(
            OrderedDict(
                (f"conv{n}", block.append(max_pool(2))) for n, block in enumerate(blocks, 1)
            )
        )
        features = self.net.eval()(torch.zeros(1, spec.channels, spec.window)).numel()
        dense = [nn.Flatten(), nn.Linear(features, hidden), nn.BatchNorm1d(hidden), nn.ReLU()]
        self.net.add_module("dense", nn.Sequential(*dense))
        self.net.add_module("head", nn.Linear(hidden, spec.num_classes))
        self.net.train()
