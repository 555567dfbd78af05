"""Defaults that depend on the data, the model, the output folder or a parent checkpoint."""

from collections import Counter
from pathlib import Path

from gearzoo.config.editions import former_entries
from gearzoo.config.overrides import Overrides, Settings, combine, load, section, shipped
from gearzoo.config.resolution import DEFAULT_DATA, resolve, top_level
from gearzoo.config.run import RunConfig
from gearzoo.config.schema import options_of, plain
from gearzoo.core.errors import UserError
from gearzoo.core.registry import DATA, MODELS
from gearzoo.data.factory import open_data
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.models.detector import Detector
from gearzoo.runs.claim import edition_of


def load_settings(experiment: str | Path | None, *overrides: Overrides) -> Settings:
    """`load`, but a folder that is older than a shipped experiment's recipe goes on as it began."""
    output = combine(*overrides).get("output")
    may_be_older = output and str(experiment) in shipped("experiment")
    entries = former_entries(str(experiment), edition_of(str(output))) if may_be_older else None
    return load(experiment, *overrides, entries=entries)


def resolve_run(settings: Settings) -> RunConfig:
    """`resolve`, with what follows from the parent checkpoint, the model and the data."""
    if init := top_level(settings).init:
        settings = _like_parent(settings, load_model(init))
    config = resolve(settings)
    detects = issubclass(MODELS.get(config.model.name), Detector)
    config = config.with_data(healthy_only=detects)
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
    pieces = (
        (12 if counts[data.spec.healthy or ""] < 3 else 8)
        if detects
        else max(1, 4 - counts[row.label])
        for row in data.table
    )
    return config.with_data(window=min(window, *(n // k for n, k in zip(corpus.lengths, pieces))))


def _like_parent(settings: Settings, parent: Classifier) -> Settings:
    """The parent's architecture and input, wherever the settings say nothing else."""
    name, spec = MODELS.name_of(type(parent)), parent.spec
    if (asked := section(settings, "model").get("name", name)) != name:
        raise UserError(f"The init checkpoint holds '{name}', not '{asked}'. Set model={name}.")
    data: Settings = {"window": spec.window, "turns": spec.turns}
    dataset = section(settings, "data").get("name") or DEFAULT_DATA
    if "sample_rate" in options_of(DATA.get(str(dataset))):
        data["sample_rate"] = spec.sample_rate
    trained = parent.provenance.get("data", {})
    if dataset == trained.get("name"):
        data["channels"] = trained.get("channels")
    return combine({"model": {"name": name, **plain(parent.options)}, "data": data}, settings)
