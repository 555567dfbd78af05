"""From a point of a sweep's space to its trial's config."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from gearzoo.config.overrides import Settings
from gearzoo.config.run import RunConfig
from gearzoo.config.swept import applied, for_trial
from gearzoo.core.files import digest
from gearzoo.experiments.sweep_file import SweepFile
from gearzoo.runs.defaults import load_settings, resolve_run


def config_at(point: Settings, file: SweepFile, folder: Path, overrides: Settings) -> RunConfig:
    """`folder` holds the sweep file, and maybe its experiment."""
    experiment = file.experiment
    if experiment and not Path(experiment).exists():
        beside = folder / experiment
        experiment = str(beside) if beside.suffix and beside.is_file() else experiment
    place = {f"wandb.{key}": getattr(file.keys, key) for key in ("project", "entity")}
    layers = {key: value for key, value in place.items() if value}, file.settings, overrides, point
    return resolve_run(for_trial(load_settings(experiment, *layers), point))


def in_effect(point: Settings) -> Settings:
    """Without the options that belong to another model or method."""
    whole = applied(point)
    without = {key: {k: v for k, v in point.items() if k != key} for key in point}
    return {key: value for key, value in point.items() if applied(without[key]) != whole}


def untried(grid: Iterable[Settings], tried: Iterable[Settings]) -> Iterator[Settings]:
    """Points that differ only in another model's options are one trial."""
    seen = set(map(_key, tried))
    for point in grid:
        if (key := _key(point)) not in seen:
            seen.add(key)
            yield point


def _key(point: Settings) -> str:
    return digest(sorted(applied(point).items()))
