"""Reading a spectrum at the harmonics of given orders."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

#: Motors hum at twice the mains frequency, whatever their bearings do.
_HUM_HERTZ = (100, 120)
_HUM_CYCLES, _HUM_LEVEL = 1.2, 0.5
_SLIPS, _CLEAREST_FORMS = 161, 4
#: Healthy bearings in real motors and gearboxes show evidence up to about this.
ORDINARY_EVIDENCE = 1.6
#: What a comb at the edge of the search must be stronger by than one at its centre.
_EDGE_COST = 0.3


def read_lines(spectra: Tensor, lines: Tensor) -> Tensor:
    """`spectra (batch, ..., lines)` at `lines (batch, ...)`. What lies beyond the end is 0."""
    index = lines.flatten(1).round().long()
    inside = (index > 0) & (index < spectra.shape[-1])
    rows = spectra.flatten(1, -2)
    found = rows.gather(-1, (index * inside).unsqueeze(1).expand(-1, rows.shape[1], -1))
    return (found * inside.unsqueeze(1)).reshape(-1, *spectra.shape[1:-1], *lines.shape[1:])


def without_hum(prominences: Tensor, seconds: Tensor, per_cycle: float) -> Tensor:
    """`seconds` is each window's duration."""
    cycles = torch.arange(prominences.shape[-1], device=prominences.device) / per_cycle
    periods = torch.stack([seconds * hertz for hertz in _HUM_HERTZ], 1).unsqueeze(-1)
    distance = ((cycles / periods).round() * periods - cycles).abs().amin(1)
    humming = (distance < _HUM_CYCLES) & (cycles > 2 * _HUM_CYCLES)
    return torch.where(humming[:, None, None], prominences.clamp(max=_HUM_LEVEL), prominences)


@dataclass(frozen=True)
class Combs:
    #: `(batch, orders)`: the line of each order's first harmonic, where its comb is clearest.
    lines: Tensor
    #: `(batch, orders)`: the comb's mean prominence in the clearer half of the forms.
    evidence: Tensor


class CombSearch(nn.Module):
    """Finds each order's harmonics near their place: speeds are nominal, and balls slip."""

    slips: Tensor
    costs: Tensor
    harmonics: Tensor
    weights: Tensor

    def __init__(self, harmonics: int, tolerance: float) -> None:
        super().__init__()
        steps = torch.linspace(-1, 1, _SLIPS)
        self.register_buffer("slips", 1 + tolerance * steps, persistent=False)
        self.register_buffer("costs", _EDGE_COST * steps.square(), persistent=False)
        self.register_buffer("harmonics", torch.arange(1.0, harmonics + 1), persistent=False)
        # Jitter smears the higher harmonics.
        weights = self.harmonics.rsqrt()
        self.register_buffer("weights", weights / weights.sum(), persistent=False)

    def forward(self, prominences: Tensor, lines: Tensor) -> Combs:
        """`prominences (batch, channels, forms, lines)`; `lines (batch, orders)` are nominal."""
        tried = lines.unsqueeze(-1) * self.slips
        combs = (
            read_lines(prominences, tried.unsqueeze(-1) * self.harmonics) @ self.weights
            - self.costs
        )
        clearest = combs.flatten(1, 2).permute(0, 2, 3, 1).topk(_CLEAREST_FORMS).values.mean(-1)
        best = clearest.argmax(-1, keepdim=True)
        found = combs.gather(-1, best[:, None, None].expand(-1, *combs.shape[1:3], -1, -1))[..., 0]
        evidence = found.transpose(2, 3).topk(found.shape[2] // 2).values.mean(-1).amax(1)
        return Combs(tried.gather(-1, best)[..., 0], evidence)
