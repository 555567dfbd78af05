"""Defaults that depend on the data."""

from collections import Counter

from gearzoo.config.overrides import Settings, section
from gearzoo.config.resolution import resolve
from gearzoo.config.run import RunConfig
from gearzoo.core.registry import MODELS
from gearzoo.data.factory import open_data


def resolve_run(settings: Settings) -> RunConfig:
    """`resolve`, with the window of a model that asks for so many seconds."""
    config = resolve(settings)
    seconds = getattr(MODELS.get(config.model.name), "window_seconds", None)
    if not seconds or "window" in section(settings, "data"):
        return config
    data = open_data(config.data)
    corpus = data.signal_source.timed
    if not corpus.sample_rate:
        return config
    window = round(seconds * corpus.sample_rate)
    if data.turns:  # As many samples as the slowest recording has in that many turns.
        slowest = min(shaft.mean_rpm for shaft in data.signal_source.shafts)
        return config.with_data(window=round(data.turns * 60 / slowest * corpus.sample_rate))
    # A class's only training recording must also hold a window to validate on, and maybe to test.
    counts = Counter(row.label for row in data.table if row.split != "test")
    pieces = (max(1, 4 - counts[row.label]) for row in data.table)
    return config.with_data(window=min(window, *(n // k for n, k in zip(corpus.lengths, pieces))))
