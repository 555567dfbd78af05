"""The ECA-CN paper's comparison models on spectra, each in its usual form."""

from collections import OrderedDict

import torch
from torch import nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Fraction, Positive
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers import SpectralFeatures, Spectrum, Standardize, conv_block, max_pool
from gearzoo.models.layers.estimators import Forest, SupportVectors

_SOURCE = "usual form; compared in Energies 16(10):4164, 2023"


@register_model("fft_cnn")
class SpectrumCNN(Classifier):
    """A three-layer CNN on the log spectrum.

    Args:
        segment: The samples in each Fourier transform.
        width: The channels of the first convolution.
        dropout: The share of units that training drops.
    """

    source = _SOURCE
    recipe = Recipe(epochs=15, lr=1e-2, label_smoothing=0.1, mixed_precision=True, cuda_graph=True)

    def __init__(
        self, spec: DataSpec, segment: Count = 1024, width: Count = 32, dropout: Fraction = 0.3
    ) -> None:
        super().__init__(spec)
        spectrum = Spectrum(min(segment, spec.window))
        convolutions = OrderedDict[str, nn.Module](
            conv1=conv_block(spec.channels, width, 8, 2, stem=True),
            conv2=conv_block(width, width, 5, 2),
            conv3=nn.Sequential(conv_block(width, 2 * width, 3), max_pool(2), nn.Flatten()),
        )
        trial = nn.Sequential(convolutions).eval()(torch.zeros(1, spec.channels, spectrum.bins))
        head = nn.Sequential(
            nn.Dropout(dropout),
            nn.Linear(trial.shape[1], 128),
            nn.ReLU(),
            nn.Linear(128, spec.num_classes),
        )
        self.net = nn.Sequential(
            OrderedDict(spectrum=nn.Sequential(spectrum, Standardize()), **convolutions, head=head)
        ).train()


@register_model("fnn")
class FeatureNetwork(Classifier):
    """A fully connected network on band powers and spectral descriptors.

    Args:
        bands: The number of equal frequency bands.
        hidden: The width of both hidden layers.
        dropout: The share of units that training drops.
    """

    source = _SOURCE
    recipe = Recipe(epochs=20, lr=1e-2, label_smoothing=0.1, cuda_graph=True)

    def __init__(
        self, spec: DataSpec, bands: Count = 512, hidden: Count = 256, dropout: Fraction = 0.2
    ) -> None:
        super().__init__(spec)
        features = SpectralFeatures(spec.window, bands)
        inputs = spec.channels * features.per_channel
        self.net = nn.Sequential(
            OrderedDict(
                features=nn.Sequential(features, Standardize()),
                dense1=nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(dropout)),
                dense2=nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout(dropout)),
                head=nn.Linear(hidden, spec.num_classes),
            )
        )


@register_model("svm")
class FeatureSVM(Classifier):
    """An RBF support vector machine on band powers and spectral descriptors.

    Args:
        bands: The number of equal frequency bands.
        c: The cost of a window inside the margin.
        gamma: The kernel's sharpness, in units of one over the number of features.
        max_windows: The most training windows that are used.
    """

    source = _SOURCE
    recipe = Recipe(epochs=1)

    def __init__(
        self,
        spec: DataSpec,
        bands: Count = 512,
        c: Positive = 10.0,
        gamma: Positive = 1.0,
        max_windows: Count = 20_000,
    ) -> None:
        super().__init__(spec)
        features = SpectralFeatures(spec.window, bands)
        inputs = spec.channels * features.per_channel
        self.net = nn.Sequential(
            OrderedDict(
                features=nn.Sequential(features, Standardize()),
                machine=SupportVectors(inputs, spec.num_classes, c, gamma, max_windows),
            )
        )


@register_model("random_forest")
class SpectrumForest(Classifier):
    """A random forest on the log spectrum.

    Args:
        segment: The samples in each Fourier transform.
        trees: The number of trees.
        tried_features: The features that a split tries, in square roots of their number.
        max_windows: The most training windows that are used.
    """

    source = _SOURCE
    recipe = Recipe(epochs=1)

    def __init__(
        self,
        spec: DataSpec,
        segment: Count = 1024,
        trees: Count = 200,
        tried_features: Positive = 2.0,
        max_windows: Count = 20_000,
    ) -> None:
        super().__init__(spec)
        self.net = nn.Sequential(
            OrderedDict(
                spectrum=nn.Sequential(Spectrum(min(segment, spec.window)), nn.Flatten()),
                forest=Forest(spec.num_classes, trees, tried_features, max_windows),
            )
        )
