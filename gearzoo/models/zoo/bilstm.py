"""A bidirectional LSTM over short stretches of the signal."""

from collections import OrderedDict

from torch import Tensor, nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import conv_block, max_pool
from gearzoo.models.layers.scaling import Scaling


class Recurrent(nn.Module):
    """Both directions' states, averaged over time."""

    def __init__(self, inputs: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, layers, batch_first=True, bidirectional=True)

    def forward(self, features: Tensor) -> Tensor:
        states: Tensor = self.lstm(features.flatten(2).transpose(1, 2))[0]
        return states.mean(1)


@register_model("bilstm")
class BiLSTM(Classifier):
    """A learned filter bank that shortens the sequence, then a bidirectional LSTM.

    Args:
        width: The number of filters, and of states in each direction.
        layers: How many LSTMs are stacked.
        pool: How many steps are pooled into one before the LSTM.
        scaling: How windows are scaled: `training`, `level`, `minmax` or `none`.
    """

    source = "Graves and Schmidhuber, Neural Networks 18, 2005"
    recipe = Recipe(epochs=15, lr=1e-2, cuda_graph=True)

    def __init__(
        self,
        spec: DataSpec,
        width: Count = 96,
        layers: Count = 1,
        pool: Count = 4,
        scaling: Scaling = "training",
    ) -> None:
        super().__init__(spec, scaling)
        self.net = nn.Sequential(
            OrderedDict(
                stem=conv_block(spec.channels, width, 64, 16, stem=True).append(max_pool(pool)),
                lstm=Recurrent(width, width, layers),
                head=nn.Linear(2 * width, spec.num_classes),
            )
        )
