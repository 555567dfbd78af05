"""Layers that any model can use. All of them export to ONNX."""

from gearzoo.models.layers.conv import GlobalAverage, Residual, Stem, conv, conv_block, max_pool
from gearzoo.models.layers.fitted import FittedLayer
from gearzoo.models.layers.scaling import MinMax, Standardize, TrainingScale, UnitLevel
from gearzoo.models.layers.transforms import STFT, Envelope, SpectralFeatures, Spectrum, Wavelet

__all__ = [
    "STFT",
    "Envelope",
    "FittedLayer",
    "GlobalAverage",
    "MinMax",
    "Residual",
    "SpectralFeatures",
    "Spectrum",
    "Standardize",
    "Stem",
    "TrainingScale",
    "UnitLevel",
    "Wavelet",
    "conv",
    "conv_block",
    "max_pool",
]
