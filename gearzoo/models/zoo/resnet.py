"""A residual network in one dimension."""

from collections import OrderedDict

from torch import nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Counts
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import GlobalAverage, Residual, conv_block, max_pool
from gearzoo.models.layers.scaling import Scaling


def basic_block(inputs: int, outputs: int, stride: int) -> Residual:
    body = nn.Sequential(
        conv_block(inputs, outputs, 3, stride), conv_block(outputs, outputs, 3, 1, nn.Identity)
    )
    same = inputs == outputs and stride == 1
    return Residual(
        body, nn.Identity() if same else conv_block(inputs, outputs, 1, stride, nn.Identity)
    )


@register_model("resnet1d")
class ResNet1D(Classifier):
    """Stages of basic residual blocks, then a global average.

    Args:
        width: The channels of the first stage.
        blocks: The number of blocks in each stage.
        stem_stride: The stride of the first convolution.
        scaling: How windows are scaled: `training`, `level`, `minmax` or `none`.
    """

    source = "He et al., CVPR 2016"
    recipe = Recipe(epochs=15, lr=3e-3, mixed_precision=True, cuda_graph=True)

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 32,
        blocks: Counts = (1, 1, 1, 1),
        stem_stride: Count = 16,
        scaling: Scaling = "training",
    ) -> None:
        super().__init__(spec, scaling)
        stem = conv_block(spec.channels, width, 8 * stem_stride, stem_stride, stem=True)
        layers = OrderedDict[str, nn.Module](stem=stem.append(max_pool(2)))
        inputs = width
        for stage, count in enumerate(blocks):
            outputs = width * (stage + 1)
            layers[f"stage{stage + 1}"] = nn.Sequential(
                basic_block(inputs, outputs, 2 if stage else 1),
                *(basic_block(outputs, outputs, 1) for _ in range(count - 1)),
            )
            inputs = outputs
        layers |= {"average": GlobalAverage(), "head": nn.Linear(inputs, spec.num_classes)}
        self.net = nn.Sequential(layers)
