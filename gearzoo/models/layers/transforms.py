"""Views of a window other than its waveform. Each takes `(batch, channels, samples)`."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

#: Added to powers before a logarithm, for scaled windows whose power is near 1.
POWER_FLOOR = 1e-6
_LONGEST_BY_PRODUCTS = 256


class Frames(nn.Module):
    """Fourier transforms of tapered segments: real and imaginary parts, `(..., frames, bins)`.

    Segments are padded to a power of two, the only lengths at which ONNX's transform is exact.
    The constant and the highest bin are left out.
    """

    taper: Tensor

    def __init__(self, segment: int, hop: int) -> None:
        super().__init__()
        self.segment, self.hop = segment, hop
        self.length = 1 << (segment - 1).bit_length()
        self.bins = self.length // 2 - 1
        taper = torch.hann_window(segment)
        self.register_buffer("taper", taper / taper.norm(), persistent=False)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        if torch.compiler.is_exporting() and self.length <= _LONGEST_BY_PRODUCTS:
            return self._by_products(windows)
        segments = windows.float().unfold(-1, self.segment, self.hop) * self.taper
        if self.length > self.segment:
            segments = functional.pad(segments, (0, self.length - self.segment))
        parts = torch.view_as_real(torch.fft.rfft(segments))[..., 1:-1, :]
        return parts[..., 0], parts[..., 1]

    def _by_products(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The same as one convolution, which ONNX Runtime runs far faster than its transform."""
        waves = np.fft.rfft(np.eye(self.segment), self.length).T[1:-1]
        kernels = torch.from_numpy(np.concatenate([waves.real, waves.imag], dtype=np.float32))
        signals = windows.float().reshape(-1, 1, windows.shape[-1])
        parts = functional.conv1d(signals, (kernels * self.taper)[:, None], stride=self.hop).mT
        parts = parts.reshape(*windows.shape[:-1], *parts.shape[1:])
        return parts[..., : self.bins], parts[..., self.bins :]

    def power(self, windows: Tensor) -> Tensor:
        real, imaginary = self.forward(windows)
        return torch.addcmul(real * real, imaginary, imaginary)


def band_means(power: Tensor, bands: int) -> Tensor:
    """Mean power in equal bands. The lowest bin stands in for the constant one too."""
    padded: Tensor = torch.cat([power[..., :1], power], -1).unflatten(-1, (bands, -1))
    return padded.mean(-1)


class Spectrum(nn.Module):
    """Log power by frequency, `(batch, channels, bins)`, averaged over overlapping segments."""

    def __init__(self, segment: int) -> None:
        super().__init__()
        self.frames = Frames(segment, max(1, segment // 2))
        self.bins = self.frames.bins

    def forward(self, windows: Tensor) -> Tensor:
        return (self.frames.power(windows).mean(-2) + POWER_FLOOR).log()


class STFT(nn.Module):
    """Log power by frequency and time, `(batch, channels × bins, frames)`."""

    def __init__(self, segment: int = 128, hop: int = 32) -> None:
        super().__init__()
        self.frames = Frames(segment, hop)
        self.bins = self.frames.bins

    def forward(self, windows: Tensor) -> Tensor:
        return (self.frames.power(windows) + POWER_FLOOR).log().transpose(-1, -2).flatten(1, 2)


class SpectralFeatures(nn.Module):
    """Per channel, the log power in equal bands and five descriptors of the spectrum's shape."""

    def __init__(self, window: int, bands: int = 64) -> None:
        super().__init__()
        self.frames = Frames(min(window, 16 * bands), max(1, min(window, 16 * bands) // 2))
        self.bands = min(1 << (bands - 1).bit_length(), self.frames.bins + 1)
        self.per_channel = self.bands + 5

    def forward(self, windows: Tensor) -> Tensor:
        power = self.frames.power(windows).mean(-2) + POWER_FLOOR
        bands = band_means(power, self.bands)
        frequency = torch.arange(1, power.shape[-1] + 1, device=power.device) / power.shape[-1]
        share = power / power.sum(-1, keepdim=True)
        centroid = (share * frequency).sum(-1)
        spread = (share * (frequency - centroid[..., None]).square()).sum(-1).sqrt()
        entropy = -(share * share.log()).sum(-1)
        level = power.mean(-1).log()
        shape = torch.stack([level, centroid, spread, entropy, power.log().mean(-1) - level], -1)
        return torch.cat([bands.log(), shape], -1).flatten(1)


class Envelope(nn.Module):
    """The magnitude of the analytic signal, by a Hilbert filter of `2 × reach + 1` taps."""

    kernel: Tensor

    def __init__(self, reach: int = 63) -> None:
        super().__init__()
        lags = torch.arange(reach, -reach - 1, -1)
        ideal = torch.where(lags % 2 == 1, 2 / (math.pi * lags), 0.0)
        kernel = ideal * torch.hamming_window(len(lags), periodic=False)
        self.register_buffer("kernel", kernel.view(1, 1, -1), persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        reach = self.kernel.shape[-1] // 2
        shifted = functional.conv1d(windows.flatten(0, 1).unsqueeze(1), self.kernel, padding=reach)
        return (windows.square() + shifted.view_as(windows).square() + 1e-12).sqrt()


class Wavelet(nn.Module):
    """Wavelet packet coefficients, `(batch, channels × 2**level, samples / 2**level)`.

    The bands of each channel go from low to high frequency.
    """

    kernels: Tensor

    def __init__(self, wavelet: str = "db8", level: int = 4) -> None:
        import pywt

        super().__init__()
        low, high = pywt.Wavelet(wavelet).filter_bank[:2]
        # The tree of filters and decimations collapses into one strided convolution per band.
        filters = [np.ones(1)]
        for depth in range(level):
            pair = [np.kron(taps, np.eye(1, 2**depth)[0]) for taps in (low, high)]
            # Decimation mirrors every other band, so there the high-pass half is the lower one.
            filters = [
                np.convolve(parent, child)
                for band, parent in enumerate(filters)
                for child in (pair[::-1] if band % 2 else pair)
            ]
        self.bands = len(filters)
        kernels = torch.tensor(np.array(filters), dtype=torch.float32).flip(-1)
        self.register_buffer("kernels", kernels[:, None], persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        flat = windows.flatten(0, 1).unsqueeze(1)
        padding = (self.kernels.shape[-1] - self.bands + 1) // 2
        bands = functional.conv1d(flat, self.kernels, stride=self.bands, padding=padding)
        return bands.reshape(-1, windows.shape[1] * self.bands, bands.shape[-1])
