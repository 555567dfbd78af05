"""Which frequency bands decided a diagnosis, for any model."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from gearzoo.core.batch import Batch
from gearzoo.models.classifier import Classifier
from gearzoo.tasks.scoring import score_batch

BANDS = 16
_TRIALS, _NEIGHBOURS = 64, 2


def band_effects(model: Classifier, sample: Batch, label: int) -> NDArray[np.float64]:
    """What each of `BANDS` equal bands adds to the log odds of a class.

    Random halves of the bands are replaced by noise at the surrounding floor, which takes out their
    tones and knocks without leaving a hole, and the log odds are regressed on which were kept.
    Halves, and not single bands: a resonance may span several, each of which is enough.
    """
    generator = torch.Generator().manual_seed(0)
    spectrum = torch.fft.rfft(sample.windows)
    band = (torch.arange(spectrum.shape[-1]) * BANDS // spectrum.shape[-1]).clamp(max=BANDS - 1)
    levels = torch.stack(
        [spectrum[..., band == b].abs().nanmedian(-1).values for b in range(BANDS)], -1
    )
    around = [
        levels[..., max(0, b - _NEIGHBOURS) : b + _NEIGHBOURS + 1].nanmedian(-1).values
        for b in range(BANDS)
    ]
    # Noise's median magnitude is 0.83 of its root mean square.
    floor = torch.minimum(levels, torch.stack(around, -1)).nan_to_num()[..., band] / 0.83
    halves = torch.rand(_TRIALS // 2, BANDS, generator=generator) < 0.5
    kept, odds = torch.cat([halves, ~halves]), []
    for keeps in kept:
        noise = floor * torch.randn(spectrum.shape, dtype=spectrum.dtype, generator=generator)
        intact = keeps[band].index_fill(0, torch.tensor(0), True)  # The offset stays.
        windows = torch.fft.irfft(torch.where(intact, spectrum, noise), sample.windows.shape[-1])
        scores = score_batch(model, replace(sample, windows=windows), thorough=False).scores
        scores = scores.cpu() / model.temperature.cpu()
        others = scores.index_fill(1, torch.tensor(label), -torch.inf).logsumexp(1)
        odds.append(float((scores[:, label] - others).clamp(-30, 30).mean()))
    design = np.c_[kept.numpy(), np.ones(len(kept))]
    return np.asarray(np.linalg.lstsq(design, np.array(odds), rcond=None)[0][:-1], np.float64)
