"""The papers' kinds of figure. Each function takes plain data and returns a figure."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from gearzoo.core.charts import Chart
from gearzoo.core.spec import DataSpec
from gearzoo.core.statistics import Statistic, statistic
from gearzoo.runs.folder import Epoch

Array = NDArray[Any]


def style() -> AbstractContextManager[None]:
    return mpl.rc_context(
        {
            "text.parse_math": False,  # A `$` in a class's name stays a dollar sign.
            "font.size": 9,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "figure.constrained_layout.use": True,
        }
    )


def png(figure: Figure, software: str = "gearzoo") -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # Missing glyphs; the page lists the names too.
        figure.savefig(buffer, format="png", metadata={"Software": software}, dpi=110)
    return buffer.getvalue()


def waveforms(examples: Mapping[str, Array], sample_rate: float | None) -> Figure:
    figure, axes = grid(len(examples), 3, (3.6, 1.7), sharex=True, sharey=True)
    for index, (axis, (name, signal)) in enumerate(zip(axes, examples.items())):
        time = np.arange(len(signal)) * (1000 / sample_rate if sample_rate else 1)
        axis.plot(time, signal - signal.mean(), linewidth=0.5, color=colour(index))
        axis.set_title(wrapped(name, 48), fontsize=8)
    figure.supxlabel("time, ms" if sample_rate else "sample", fontsize=9)
    return figure


def mean_spectra(by_class: Mapping[str, Array], spec: DataSpec) -> Figure:
    """From each class's windows, `(windows, channels, samples)`, a panel for each channel."""
    from scipy.signal import welch

    rate = spec.window / spec.turns if spec.turns else spec.sample_rate
    figure, axes = grid(
        min(spec.channels, 4), 2, (5.4 if spec.channels > 1 else 10.8, 2.8), 0.7, sharey=True
    )
    for index, windows in enumerate(by_class.values()):
        frequencies, power = welch(
            windows[:, : len(axes)], rate or 1, nperseg=min(spec.window, 1024)
        )
        for axis, levels in zip(axes, 10 * np.log10(power.mean(0) + 1e-30)):
            axis.plot(frequencies[1:], levels[1:], linewidth=0.8, color=colour(index))
    for axis, title in zip(axes, spec.column_names or [f"channel {c}" for c in spec.columns]):
        unit = "order" if spec.turns else "Hz" if rate else "cycles a sample"
        axis.set(title=title, xlabel=unit, ylabel="power, dB")
    figure.legend(
        axes[0].lines, [wrapped(name, 48) for name in by_class], loc="outside lower center", ncols=3
    )
    return figure


def curves(histories: Sequence[Sequence[Epoch]]) -> Figure:
    """Means over the seeds that reached each epoch, with a band from the lowest to the highest."""
    figure, axes = grid(2, 2, (5.4, 2.8))
    for axis, metric in zip(axes, ("loss", "accuracy")):
        for split, label in (("train", "training"), ("val", "validation")):
            by_epoch: dict[float, list[float]] = {}
            for row in (row for history in histories for row in history):
                if (value := row.get(f"{split}/{metric}")) is not None:
                    by_epoch.setdefault(row["epoch"], []).append(
                        value * (1 if metric == "loss" else 100)
                    )
            epochs, values = list(by_epoch), list(by_epoch.values())
            axis.plot(epochs, [np.mean(v) for v in values], marker=".", label=label)
            axis.fill_between(epochs, list(map(min, values)), list(map(max, values)), alpha=0.2)
        axis.set(xlabel="epoch", ylabel="loss" if metric == "loss" else "accuracy, %")
        axis.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        axis.legend()
    return figure


def confusion(classes: Sequence[str], counts: Sequence[Sequence[int]]) -> Figure:
    size = min(12.0, 1.5 + 0.4 * len(classes))
    figure, (axis,) = grid(1, 1, (size + 3.5, size))
    shares = 100 * np.array(counts) / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)
    axis.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if share:
            ink = "white" if share > 55 else "black"
            text = f"{share:.1f}" if share >= 0.05 else "<0.1"
            axis.text(column, row, text, ha="center", va="center", color=ink, fontsize=8)
    numbers = range(len(classes))
    axis.set_yticks(numbers, [f"{wrapped(name, 40)}  ({n + 1})" for n, name in enumerate(classes)])
    axis.set_xticks(numbers, [f"({n + 1})" for n in numbers])
    axis.set(xlabel="predicted class, % of the true class's windows")
    return figure


def embeddings(layers: Mapping[str, Array], labels: Array, classes: Sequence[str]) -> Figure:
    figure, axes = grid(len(layers), 5 if len(layers) > 8 else 4, (2.7, 2.5), extra_height=0.8)
    for axis, (name, points) in zip(axes, layers.items()):
        dots = [
            axis.scatter(*points[labels == label].T, s=7, color=colour(label), linewidths=0)
            for label in range(len(classes))
        ]
        axis.set(title=name, xticks=[], yticks=[])
        axis.spines[:].set(visible=True, color="#d5dbe1")
    names = [wrapped(name, 48) for name in classes]
    figure.legend(
        dots, names, loc="outside lower center", ncols=min(3, len(layers)), markerscale=2.5
    )
    return figure


def chart(content: Chart) -> Figure:
    figure, (axis,) = grid(1, 1, (5.4, 2.8))
    axis.plot(content.x, content.y, marker="o")
    axis.set(xlabel=content.x_label, ylabel=content.y_label, xticks=content.x)
    if content.marked is not None:
        axis.axvline(content.marked, color="grey", linestyle=":", label=f"used: {content.marked:g}")
        axis.legend()
    return figure


def comparison(figures: Mapping[str, Statistic], over: str) -> Figure:
    figure, (axis,) = grid(1, 1, (8.0, 1.3 + 0.35 * len(figures)))
    _points(axis, figures, "balanced test accuracy, %", over)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def by_condition(accuracies: Mapping[str, Mapping[str, list[float]]]) -> Figure:
    tallest = max(map(len, accuracies.values()))
    figure, axes = grid(len(accuracies), 2, (5.4, 1.2 + 0.3 * tallest))
    for axis, (condition, groups) in zip(axes, accuracies.items()):
        order = sorted(groups, key=lambda name: (len(name), name))  # 900 comes before 1200.
        figures = {name: statistic(groups[name], 0, 1) for name in order}
        _points(axis, figures, "test accuracy, %", "seeds")
        axis.set_title(condition)
    return figure


def _points(axis: Any, figures: Mapping[str, Statistic], label: str, over: str) -> None:
    """Points and intervals: a bar's length would mislead on an axis that does not start at 0."""
    found = list(figures.values())
    styles = [
        ([f["ci95"] for f in found], over, 5.0, "#9dbfe0"),
        # The thin line lies on top, so that neither hides the other.
        ([f.get("ci95_recordings") for f in found], "recordings", 1.2, "#56626e"),
    ]
    for bounds, kind, width, ink in styles:
        if drawn := [(n, 100 * ends[0], 100 * ends[1]) for n, ends in enumerate(bounds) if ends]:
            axis.hlines(*zip(*drawn), linewidth=width, color=ink, label=f"95 % over {kind}")
    means = [100 * f["mean"] for f in found]
    axis.plot(means, range(len(found)), "o", color="#1d4f80", label="mean", clip_on=False, zorder=3)
    axis.set_yticks(
        range(len(found)), [f"{wrapped(n, 50)}:  {m:.2f}" for n, m in zip(figures, means)]
    )
    low, high = axis.get_xlim()
    axis.set(
        xlim=(max(0, min(low, 99)), min(100, high)), ylim=(len(found) - 0.5, -0.5), xlabel=label
    )
    axis.grid(axis="x", color="#e4e8ec")
    axis.set_axisbelow(True)


def grid(
    count: int, columns: int, cell: tuple[float, float], extra_height: float = 0.0, **shared: Any
) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(cell[0] * columns, cell[1] * rows + extra_height))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def colour(index: int) -> Any:
    return mpl.colormaps["tab20"]((2 * index + index // 10) % 20)


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=3)
