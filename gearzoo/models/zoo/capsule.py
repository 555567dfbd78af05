"""The efficient channel attention capsule network, and its paper's two ablations."""

from collections import OrderedDict

from torch import Tensor, nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Counts
from gearzoo.core.errors import UserError
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import capsules, conv_block
from gearzoo.models.layers.scaling import Scaling
from gearzoo.models.layers.time_major import GELU

_POSITIONS = 8


@register_model("eca_cn")
class CapsuleNetwork(Classifier):
    """Four convolutions with GELU, channel attention, and capsules routed by agreement.

    Args:
        widths: The channels of each convolution.
        kernels: The kernel of each.
        strides: The stride of each.
        capsule_types: The primary capsules at each of eight positions.
        primary_size: The dimensions of a primary capsule.
        class_size: The dimensions of a class capsule.
        iterations: The rounds of routing by agreement.
        scaling: How windows are scaled: `training`, `level`, `minmax` or `none`.
    """

    source = "Energies 16(10):4164, 2023"
    recipe = Recipe(epochs=20, lr=5e-3, patience=6, mixed_precision=True, cuda_graph=True)
    activation: type[nn.Module] = GELU
    attention = True

    def __init__(
        self,
        spec: DataSpec,
        widths: Counts = (48, 48, 64, 64),
        kernels: Counts = (128, 8, 5, 3),
        strides: Counts = (16, 4, 2, 2),
        capsule_types: Count = 40,
        primary_size: Count = 5,
        class_size: Count = 10,
        iterations: Count = 3,
        scaling: Scaling = "training",
    ) -> None:
        super().__init__(spec, scaling)
        if not len(widths) == len(kernels) == len(strides):
            raise UserError("model.widths, model.kernels and model.strides must be equally long.")
        layers = OrderedDict[str, nn.Module]()
        for depth, shape in enumerate(zip((spec.channels, *widths), widths, kernels, strides), 1):
            layers[f"conv{depth}"] = conv_block(
                *shape, self.activation, stem=depth == 1, time_major=True
            )
        if self.attention:
            layers["attention"] = capsules.ChannelAttention(widths[-1])
        layers["primary"] = capsules.PrimaryCapsules(
            widths[-1], primary_size, capsule_types, _POSITIONS
        )
        layers["routing"] = capsules.ClassCapsules(
            capsule_types * _POSITIONS, primary_size, spec.num_classes, class_size, iterations
        )
        layers["lengths"] = capsules.Lengths()
        self.net = nn.Sequential(layers)

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        return capsules.margin_loss(scores, labels)


@register_model("cn_gelu")
class WithoutAttention(CapsuleNetwork):
    """ECA-CN without its channel attention."""

    attention = False


@register_model("eca_cn_relu")
class WithReLU(CapsuleNetwork):
    """ECA-CN with ReLU in place of GELU."""

    activation = nn.ReLU
