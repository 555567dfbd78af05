"""Bringing recordings to one rate, such that nothing tells which rate each came from."""

from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.data.readers.table import MAX_FILE_BYTES, Rate
from gearzoo.data.signal import Signal

#: Above this share of its rate, a recording shows its recorder's own filter.
_USABLE_SHARE = 0.4
_STOP_DB = 120


def same_rate(one: float, other: float) -> bool:
    return abs(one / other - 1) < 1e-3


def common_band(sources: Collection[float], rate: float) -> float | None:
    """The band that recordings at these rates can share. None where all pass one filter anyway."""
    if not same_rate(min(sources), max(sources)):
        return _USABLE_SHARE * min(*sources, rate)
    return rate / 2 if same_rate(min(sources), rate) else None


def low_pass(stop: float, width: float) -> NDArray[np.float64]:
    """Nothing above `stop`, a share of the band, passes. All below `stop × (1 - width)` does."""
    from scipy.signal import firwin, kaiserord

    taps, beta = kaiserord(_STOP_DB, width * stop)
    return np.asarray(firwin(taps | 1, stop * (1 - width / 2), window=("kaiser", beta)))


def resampled(signal: Signal, rate: float | None, band: float | None) -> Signal:
    """The signal at `rate`, cut to `band`. One that states no rate is taken to have it already."""
    if not rate:
        return signal
    own = signal.sample_rate or rate
    cut = band is not None and band < rate / 2
    if same_rate(rate, own) and not cut:
        return signal
    from scipy.signal import oaconvolve, resample_poly

    ratio = Fraction(1) if same_rate(rate, own) else Fraction(rate / own).limit_denominator(1000)
    if (
        not ratio
        or len(signal) * len(signal.channels) * 4 * max(float(ratio), 1) > MAX_FILE_BYTES / 2
    ):
        raise UserError(
            f"{signal.source} is too large to resample from {own:g} to {rate:g} Hz "
            f"(the limit is {MAX_FILE_BYTES >> 21} MiB). Check the rates, or split the file."
        )
    values, (up, down) = signal.samples(), ratio.as_integer_ratio()
    offset = values.mean(0, dtype=np.float64).astype(np.float32)
    # The filter's gain differs a little by phase, which would turn an offset into a tone.
    values -= offset
    if band is None:
        values = resample_poly(values, up, down)
    elif ratio != 1:
        # SciPy's own filter takes 5 dB off the top of the band, which a model would notice.
        edge = (1.2, 1 / 3) if cut else (1.03, 0.06)
        steep = low_pass(edge[0] / max(up, down), edge[1]).astype(np.float32)
        values = resample_poly(values, up, down, window=steep, padtype="reflect")
    channels = [np.asarray(channel) for channel in values.T]
    if band and cut:
        taps = low_pass(2 * band / rate, 0.1)
        padded = (np.pad(channel, len(taps) // 2, "reflect") for channel in channels)
        channels = [oaconvolve(channel, taps, "valid").astype(np.float32) for channel in padded]
    columns = [
        replace(column, values=channel + level)
        for column, channel, level in zip(signal.channels, channels, offset)
    ]
    return Signal(signal.source, columns, columns, Rate(rate, "resampling"))
