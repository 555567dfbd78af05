"""What a window shows at the orders of its machine."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gearzoo.core.spec import DataSpec
from gearzoo.models.layers.combs import CombSearch, read_lines, without_hum
from gearzoo.models.layers.envelopes import EnvelopeSpectra, prominence

_PROFILE, _AVERAGED, _SHAPE_BANDS = 6, 32, 32
#: The orders at which a bearing that was not named might strike.
_RIVALS = (1.4, 12.0, 1500)
#: White noise's bands differ by about 1.2 divided by the root of their bins; machines' by more.
_WHITE_SCATTER = 2.0


@dataclass(frozen=True)
class Readings:
    """One row per window. What was not asked for is empty."""

    #: At each order: see `Combs`.
    evidence: Tensor
    #: What tells faults of one order apart.
    traits: Tensor
    #: The median prominence of the strongest comb at any order but a shaft's harmonic.
    rival: Tensor
    #: Above 1, the spectrum is as flat as white noise's.
    whiteness: Tensor
    alive: Tensor
    turns: Tensor

    @staticmethod
    def join(parts: Sequence["Readings"]) -> "Readings":
        return Readings(*(torch.cat([getattr(p, f.name) for p in parts]) for f in fields(Readings)))


class OrderEvidence(nn.Module):
    """Nothing here is fitted, and nothing depends on the signal's level or on a resonance's place.

    The exception is the spectrum's `shape`, which is among the traits only if asked for.
    """

    rivals: Tensor

    def __init__(
        self, spec: DataSpec, harmonics: int, tolerance: float, lines: int, shape: bool
    ) -> None:
        super().__init__()
        self.spec, self.shape, self.tolerance = spec, shape, tolerance
        band = (
            2 * spec.band / spec.sample_rate
            if spec.band and spec.sample_rate and not spec.turns
            else 1
        )
        self.spectra = EnvelopeSpectra(spec.window, band, lines)
        self.search = CombSearch(harmonics, tolerance)
        self.top = self.spectra.bands[0][1] // _SHAPE_BANDS * _SHAPE_BANDS
        per_order = 4 * _PROFILE + 2
        self.traits = spec.channels * (
            (len(spec.orders) + 1) * per_order + 3 + _SHAPE_BANDS * shape
        )
        rivals = torch.from_numpy(np.geomspace(*_RIVALS, dtype=np.float32))
        self.register_buffer(
            "rivals", rivals[(rivals / rivals.round() - 1).abs() > 0.01], persistent=False
        )

    def forward(
        self, windows: Tensor, rpm: Tensor, orders: Tensor, traits: bool, rivals: bool
    ) -> Readings:
        spec, spectra = self.spec, self.spectra
        if spec.turns:
            turns = torch.full_like(rpm, spec.turns)
        else:
            turns = rpm / 60 * spec.window / (spec.sample_rate or spec.window)
        spectrum = spectra.spectrum(windows)
        power = (spectrum[..., 0].square() + spectrum[..., 1].square())[..., :-1] + 1e-6
        envelopes = spectra.envelopes(spectrum)
        standing = without_hum(spectra.prominences(envelopes), 60 * turns / rpm, spectra.per_cycle)
        shaft = turns[:, None] * spectra.per_cycle
        combs = self.search(standing, shaft * functional.pad(orders, (0, 1), value=1.0))
        bands = power[..., : self.top].unflatten(-1, (_SHAPE_BANDS, -1)).mean(-1).log()
        bands = bands - bands.mean(-1, keepdim=True)
        bins = self.top / _SHAPE_BANDS * spec.window / spectra.length
        found, rival = [power[:, :, :0]], turns[:, None][:, :0]
        if traits:
            found = self._traits(standing, envelopes, power, combs.lines) + [bands] * self.shape
        if rivals:
            lines = (shaft * self.rivals).unsqueeze(-1) * self.search.harmonics
            clearer = read_lines(standing.mean(2), lines).topk(lines.shape[-1] // 2 + 1).values
            rival = clearer[..., -1].flatten(1).amax(1)
        return Readings(
            combs.evidence[:, :-1],
            torch.cat(found, -1).flatten(1),
            rival,
            (_WHITE_SCATTER / (bins * bands.square().mean(-1)).clamp(min=1e-6).sqrt()).amax(1),
            ((windows.amax(-1) > windows.amin(-1)) & power.sum(-1).isfinite()).all(1),
            turns,
        )

    def _traits(
        self, standing: Tensor, envelopes: Tensor, power: Tensor, lines: Tensor
    ) -> list[Tensor]:
        """For each order: its harmonics in the envelope and in the signal, and their sidebands."""
        multiples = torch.arange(1, _AVERAGED + 1, device=lines.device)
        harmonics = lines.unsqueeze(-1) * multiples
        near, shaft = harmonics[..., :_PROFILE], lines[:, -1:, None]
        # The signal's spectrum has half the envelope's lines.
        peaks = functional.max_pool1d(power, 3, 1, 1).log()
        raw, levels = prominence(peaks, 48), peaks - power.sum(-1, keepdim=True).log()
        sidebands = (read_lines(raw, (near - shaft) / 2) + read_lines(raw, (near + shaft) / 2)) / 2
        level = read_lines(levels, near / 2)
        profiles = [
            read_lines(standing.mean(2), near),
            read_lines(raw, near / 2),
            sidebands,
            level - level.mean(-1, keepdim=True),
            # A shaft's harmonics are its synchronous average, of the signal or of its envelope.
            read_lines(raw, harmonics / 2).mean(-1, keepdim=True),
            read_lines(standing.mean(2), harmonics).mean(-1, keepdim=True),
        ]
        kurtosis = envelopes.square().mean(-1).clamp(min=1e-6).log().unflatten(-1, (-1, 3)).amax(-2)
        return [torch.cat(profiles, -1).flatten(2), kurtosis]
