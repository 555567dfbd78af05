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

from gearzoo.config import Tree
from gearzoo.training.folder import Row
from gearzoo.training.statistics import statistic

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


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # Missing glyphs; the page lists the names too.
        figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def waveforms(examples: Mapping[str, Array], sample_rate: float | None) -> Figure:
    figure, axes = _grid(len(examples), 3, (3.6, 1.7), sharex=True, sharey=True)
    for index, (axis, (name, signal)) in enumerate(zip(axes, examples.items())):
        time = np.arange(len(signal)) * (1000 / sample_rate if sample_rate else 1)
        axis.plot(time, signal - signal.mean(), linewidth=0.5, color=_colour(index))
        axis.set_title(_wrap(name, 48), fontsize=8)
    figure.supxlabel("time, ms" if sample_rate else "sample", fontsize=9)
    return figure


def curves(histories: Sequence[Sequence[Row]]) -> Figure:
    """Means over the seeds that reached each epoch, with a band from the lowest to the highest."""
    figure, axes = _grid(2, 2, (5.4, 2.8))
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
    figure, (axis,) = _grid(1, 1, (size + 3.5, size))
    shares = 100 * np.array(counts) / np.maximum(np.sum(counts, axis=1, keepdims=True), 1)
    axis.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if share:
            colour = "white" if share > 55 else "black"
            text = f"{share:.1f}" if share >= 0.05 else "<0.1"
            axis.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    numbers = range(len(classes))
    axis.set_yticks(numbers, [f"{_wrap(name, 40)}  ({n + 1})" for n, name in enumerate(classes)])
    axis.set_xticks(numbers, [f"({n + 1})" for n in numbers])
    axis.set(xlabel="predicted class, % of the true class's windows")
    return figure


def embeddings(layers: Mapping[str, Array], labels: Array, classes: Sequence[str]) -> Figure:
    figure, axes = _grid(len(layers), 5 if len(layers) > 8 else 4, (2.7, 2.5), extra_height=0.8)
    for axis, (name, points) in zip(axes, layers.items()):
        dots = [
            axis.scatter(*points[labels == label].T, s=7, color=_colour(label), linewidths=0)
            for label in range(len(classes))
        ]
        axis.set(title=name, xticks=[], yticks=[])
        axis.spines[:].set(visible=True, color="#d5dbe1")
    names = [_wrap(name, 48) for name in classes]
    figure.legend(
        dots, names, loc="outside lower center", ncols=min(3, len(layers)), markerscale=2.5
    )
    return figure


def silhouettes(by_k: Mapping[str, float], chosen: int) -> Figure:
    figure, (axis,) = _grid(1, 1, (5.4, 2.8))
    axis.plot([int(k) for k in by_k], list(by_k.values()), marker="o")
    axis.axvline(chosen, color="grey", linestyle=":", label=f"used: k = {chosen}")
    axis.set(xlabel="clusters, k", ylabel="mean silhouette", xticks=[int(k) for k in by_k])
    axis.legend()
    return figure


def comparison(rows: Sequence[Tree]) -> Figure:
    figure, (axis,) = _grid(1, 1, (8.0, 0.9 + 0.35 * len(rows)))
    _bars(axis, {row["name"]: row for row in rows}, "balanced test accuracy, %")
    return figure


def by_condition(accuracies: Mapping[str, Mapping[str, list[float]]]) -> Figure:
    tallest = max(map(len, accuracies.values()))
    figure, axes = _grid(len(accuracies), 2, (5.4, 1.2 + 0.3 * tallest))
    for axis, (condition, groups) in zip(axes, accuracies.items()):
        order = sorted(groups, key=lambda name: (len(name), name))  # 900 comes before 1200.
        _bars(axis, {name: statistic(groups[name], 0, 1) for name in order}, "test accuracy, %")
        axis.set_title(condition)
    return figure


def _bars(axis: Any, figures: Mapping[str, Mapping[str, Any]], label: str) -> None:
    means = 100 * np.array([found["mean"] for found in figures.values()])
    bounds = 100 * np.array([found["ci95"] or [found["mean"]] * 2 for found in figures.values()])
    places = np.arange(len(means))
    axis.barh(places, means, xerr=np.abs(bounds.T - means), capsize=3, height=0.65, color="#7fa8d1")
    axis.set_yticks(
        places, [f"{_wrap(name, 50)}:  {mean:.2f}" for name, mean in zip(figures, means)]
    )
    lowest = max(0.0, bounds.min() - max(0.5, 0.5 * (100 - bounds.min())))
    axis.set(
        xlim=(lowest, 100), xlabel=label + (" (the axis does not start at 0)" if lowest else "")
    )
    axis.invert_yaxis()


def _grid(
    count: int, columns: int, cell: tuple[float, float], extra_height: float = 0.0, **shared: Any
) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(cell[0] * columns, cell[1] * rows + extra_height))
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def _colour(index: int) -> Any:
    return mpl.colormaps["tab20"]((2 * index + index // 10) % 20)


def _wrap(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=3)
