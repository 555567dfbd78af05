"""A multi-label CNN that names faulty components, from which the class follows."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count
from gearzoo.core.errors import UserError
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import GlobalAverage, Wavelet, conv_block


@register_model("wt_mlcnn")
class WaveletMultiLabelCNN(Classifier):
    """A CNN on wavelet packets with one output per component fault.

    Args:
        wavelet: A wavelet's name in PyWavelets.
        level: The depth of the packet tree, which has 2^level bands.
        width: The channels of the first convolution.
    """

    source = "usual form; compared in Energies 16(10):4164, 2023"
    recipe = Recipe(epochs=15, lr=1e-2, mixed_precision=True, cuda_graph=True)

    #: `(classes, outputs)`: which outputs are on in each class.
    patterns: Tensor

    def __init__(
        self, spec: DataSpec, wavelet: str = "db8", level: Count = 5, width: Count = 64
    ) -> None:
        import pywt

        super().__init__(spec)
        if wavelet not in pywt.wavelist(kind="discrete") or level > 8:
            raise UserError("model.wavelet takes a discrete wavelet (db8), and model.level 1 to 8.")
        patterns = torch.tensor(spec.fault_matrix()).float()
        if not spec.components or len(patterns.unique(dim=0)) < spec.num_classes:
            # The components do not tell the classes apart, so each class counts as one too.
            patterns = torch.cat([patterns, torch.eye(spec.num_classes)], 1)
        self.register_buffer("patterns", patterns)
        packets = Wavelet(wavelet, level)
        self.net = nn.Sequential(
            OrderedDict(
                wavelet=packets,
                conv1=conv_block(spec.channels * packets.bands, width, 5, stem=True),
                conv2=conv_block(width, width, 5, 2),
                conv3=conv_block(width, width, 3, 2),
                conv4=conv_block(width, 2 * width, 3, 2),
                average=GlobalAverage(),
                components=nn.Linear(2 * width, patterns.shape[1]),
            )
        )

    def forward(self, windows: Tensor) -> Tensor:
        # Up to a constant, the log likelihood of each class's own pattern of faults.
        return super().forward(windows) @ self.patterns.T

    def step(self, windows: Tensor, labels: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        logits = super().forward(windows).float()
        losses = functional.binary_cross_entropy_with_logits(
            logits, self.patterns[labels], reduction="none"
        )
        return losses.mean(1), (logits @ self.patterns.T).float()

    def component_probabilities(self, windows: Tensor) -> Tensor:
        return super().forward(windows)[:, : len(self.spec.components)].sigmoid()
