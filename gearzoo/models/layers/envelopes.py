"""Envelope spectra, in which a fault shows at its own order whatever resonance it rings."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gearzoo.models.layers.scaling import UnitLevel

_QUARTERS = ((0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1))
#: The demodulated bands, as shares of the signal's band.
BANDS = ((0, 1), (0, 0.5), (0.25, 0.75), (0.5, 1), *_QUARTERS, (0, 0.125))
#: The lowest frequencies hold the shafts' own tones, and no knock.
_LOWEST = 0.02
_EQUALISER_BINS, _FLOOR_CYCLES = 8, 24


def running_mean(values: Tensor, reach: int) -> Tensor:
    rows = values.reshape(-1, 1, values.shape[-1])
    mean = functional.avg_pool1d(rows, 2 * reach + 1, 1, reach, count_include_pad=False)
    return mean.view(values.shape)


def prominence(logarithms: Tensor, reach: int) -> Tensor:
    """How far each value of a log spectrum stands above a floor that peaks do not lift."""
    step = max(1, reach // 4)

    def floor(values: Tensor) -> Tensor:
        rows = values.reshape(-1, 1, values.shape[-1])
        coarse = running_mean(functional.avg_pool1d(rows, step, ceil_mode=True), reach // step)
        fine = functional.interpolate(coarse, scale_factor=float(step), mode="linear")
        return fine[..., : values.shape[-1]].reshape(values.shape)

    return (logarithms - floor(torch.minimum(logarithms, floor(logarithms) + 1))).clamp(min=0)


class EnvelopeSpectra(nn.Module):
    """From `(batch, channels, samples)` to prominences, `(batch, channels, forms, lines)`.

    A form is one band of the signal: plain, whitened, or equalised by its smoothed spectrum. The
    last two take out steady tones, which would otherwise beat against each other. The signal is
    padded to a power of two, the only lengths at which ONNX's transform is exact.
    """

    taper: Tensor

    def __init__(self, window: int, band: float = 1.0, most_lines: int = 8192) -> None:
        """`band` is the share of the window's band that holds signal."""
        super().__init__()
        self.level = UnitLevel()
        self.length = 1 << (window - 1).bit_length()
        self.lines = min(self.length // 2, most_lines)
        #: How many lines lie between a frequency of one cycle a window and the next.
        self.per_cycle = 2 * self.length / window
        top = int(band * self.length / 2)
        self.bands = [
            (max(int(low * top), int(_LOWEST * top) + 1), int(high * top)) for low, high in BANDS
        ]
        if any(high - low < 8 for low, high in self.bands):
            raise ValueError("the window is too short for its bands")
        taper = torch.hann_window(self.lines * window // self.length).sqrt()
        self.register_buffer("taper", taper, persistent=False)

    def forward(self, windows: Tensor) -> Tensor:
        return self.prominences(self.envelopes(self.spectrum(windows)))

    def spectrum(self, windows: Tensor) -> Tensor:
        """Real and imaginary parts, `(batch, channels, bins, 2)`."""
        padded = functional.pad(self.level(windows.float()), (0, self.length - windows.shape[-1]))
        return torch.view_as_real(torch.fft.rfft(padded))

    def envelopes(self, spectrum: Tensor) -> Tensor:
        """Squared, with a mean of 1: `(batch, channels, forms, times)`."""
        power = spectrum[..., 0].square() + spectrum[..., 1].square() + 1e-6
        gains = [
            torch.ones_like(power),
            power.rsqrt(),
            running_mean(power, _EQUALISER_BINS).rsqrt(),
        ]
        shaped = spectrum.unsqueeze(2) * torch.stack(gains, 2).unsqueeze(-1)
        envelopes = []
        for low, high in self.bands:
            size = max(self.lines, min(self.length // 2, 1 << (2 * (high - low) - 1).bit_length()))
            band = functional.pad(shaped[..., low:high, :], (0, 0, 0, size - (high - low)))
            analytic = torch.view_as_real(torch.fft.ifft(torch.view_as_complex(band.contiguous())))
            energy = (analytic * analytic).flatten(-2).unflatten(-1, (self.lines, -1)).sum(-1)
            envelopes.append(energy[..., : len(self.taper)])
        joined = torch.cat(envelopes, 2)
        return joined / joined.mean(-1, keepdim=True).clamp(min=1e-30)

    def amplitudes(self, envelopes: Tensor) -> Tensor:
        """The depth of modulation at each line."""
        swings = (envelopes - envelopes.mean(-1, keepdim=True)) * self.taper
        padded = functional.pad(swings, (0, 2 * self.lines - len(self.taper)))
        parts = torch.view_as_real(torch.fft.rfft(padded))[..., :-1, :]
        power = parts[..., 0].square() + parts[..., 1].square()
        return (power + 1e-6).sqrt() * (2 / self.taper.sum())

    def prominences(self, envelopes: Tensor) -> Tensor:
        return prominence(self.amplitudes(envelopes).log(), round(_FLOOR_CYCLES * self.per_cycle))
