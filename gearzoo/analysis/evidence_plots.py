"""The figures about one recording."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from gearzoo.analysis.plots import Array, colour, grid, wrapped

_MOST_CHANNELS, _COLUMNS = 4, 2000


def signal(samples: Array, titles: Sequence[str], rate: float | None) -> Figure:
    from scipy.signal import welch

    figure, axes = grid(2 * min(len(titles), _MOST_CHANNELS), 2, (5.4, 2.1))
    for wave, spectrum, values, title in zip(axes[::2], axes[1::2], samples.T, titles):
        # The lowest and the highest of each stretch, so that no knock is lost between the pixels.
        starts = np.arange(0, len(values), max(1, len(values) // _COLUMNS))
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        wave.plot(
            np.repeat(starts / (rate or 1), 2),
            np.c_[low, high].ravel(),
            linewidth=0.4,
            color=colour(0),
        )
        wave.set(title=wrapped(title, 60), xlabel="time, s" if rate else "sample")
        frequencies, power = welch(values, rate or 1, nperseg=min(len(values), 4096))
        spectrum.plot(
            frequencies[1:], 10 * np.log10(power[1:] + 1e-30), linewidth=0.6, color=colour(0)
        )
        spectrum.set(xlabel="Hz" if rate else "cycles a sample", ylabel="power, dB")
    return figure


def envelope(
    prominences: Array,
    per_line: float,
    highest: float,
    unit: str,
    marks: Mapping[str, float],
    harmonics: int,
) -> Figure:
    figure, (axis,) = grid(1, 1, (10.8, 3.4))
    places = np.arange(len(prominences)) * per_line
    shown, handles = places <= highest, []
    axis.plot(places[shown], prominences[shown], linewidth=0.6, color="#1d2630", zorder=3)
    for rank, order in enumerate(marks.values()):
        for harmonic in range(1, harmonics + 1):
            style = (
                {"linewidth": 5, "alpha": 0.45} if rank == 0 else {"linewidth": 1, "linestyle": ":"}
            )
            line = axis.axvline(order * harmonic, color=colour(rank + 1), **style)
        handles.append(line)
    axis.set(xlabel=unit, ylabel="prominence, ln", xlim=(0, places[shown][-1]), ylim=(0, None))
    if marks:
        names = [wrapped(name, 30) for name in marks]
        figure.legend(handles, names, loc="outside lower center", ncols=min(5, len(names)))
    return figure


def bands(edges: Array, effects: Array, unit: str) -> Figure:
    figure, (axis,) = grid(1, 1, (10.8, 2.6))
    colours = np.where(effects > 0, "#3b78b5", "#b9c2cb")
    axis.bar(edges[:-1], effects, np.diff(edges), align="edge", color=colours, edgecolor="white")
    axis.axhline(0, color="#1d2630", linewidth=0.6)
    axis.set(xlabel=unit, ylabel="log odds", xlim=(0, edges[-1]))
    return figure
