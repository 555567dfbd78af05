"""`gearzoo benchmark`: models × data × protocols × seeds, resumable cell by cell."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypedDict

from gearzoo.config import overrides as configs
from gearzoo.config.identity import Identity
from gearzoo.config.overrides import Overrides, Settings
from gearzoo.config.run import RunConfig
from gearzoo.config.schema import Written, literal, plain
from gearzoo.core.errors import UserError
from gearzoo.core.files import write_text
from gearzoo.core.tables import Row, to_csv, to_markdown
from gearzoo.experiments import results
from gearzoo.runs.claim import claim, output_folder
from gearzoo.runs.defaults import load_settings, resolve_run
from gearzoo.runs.folds import open_folds
from gearzoo.runs.run import Run
from gearzoo.runs.scheduler import Scheduler
from gearzoo.runs.train import run_seed
from gearzoo.runs.wandb_content import table

#: Settings that may change between two commands on one folder, as no cell's numbers depend on them.
_FREE = (
    "output",
    "jobs",
    "cluster",
    "repeats",
    "plugins",
    "loggers",
    "wandb.",
    "data.root",
    "data.download",
)

#: The groups of settings that an entry of `models` may carry beside the model's own options.
_SECTIONS = ("recipe", "trainer", "data", "callbacks", "method", "init", "freeze")


class BenchmarkOutcome(TypedDict):
    #: Each cell in numbers, and in words.
    rows: list[results.Cell]
    table: list[Row]
    #: The mean and the worst fold of each protocol that has folds.
    folds: list[Row]
    output: str


def benchmark(file: str | Path, overrides: Overrides = ()) -> BenchmarkOutcome:
    """Run every cell of a grid, and write `results.csv` and `results.md`. The same call resumes.

    Args:
        file: A shipped benchmark's name, or a YAML file with `models`, `data` and `protocols`.
        overrides: Settings for every cell.

    Example:
        >>> outcome = gearzoo.benchmark("held_out_speed", ["data.root=phm2009", "models=[gearnet]"])
        >>> outcome["folds"][0]["worst"]
    """
    path, given = configs.locate("benchmark", file), configs.parse_overrides(overrides)
    cells = list(_cells(configs.read_yaml(path), given))
    first = cells[0][1]
    fixed = {k: v for k, v in configs.flatten(plain(given)).items() if not k.startswith(_FREE)}
    identity = Identity({"benchmark": path.stem, "parameters": fixed})
    folder = output_folder(
        first.output, Path("runs", f"benchmark-{path.stem}"), "benchmark", identity
    )
    runs: dict[str, tuple[Run, str]] = {}
    for label, config in cells:
        holdout = config.data.options["holdout"]
        values = holdout if isinstance(holdout, list) else [holdout]
        words = [label, config.data.name, config.data.options["protocol"], *values]
        name = re.sub(r"[^\w.]+", "-", "-".join(map(str, filter(None, words))))[:100].strip(".-")
        run = Run(replace(config, output=None), name, parent=folder)
        runs[run.folder.path.name] = run, label
    jobs = sum(run.config.repeats for run, _ in runs.values())
    with (
        claim(folder, "benchmark", identity, ("results.csv", "results.md")) as record,
        Scheduler(first, run_seed, jobs, folder) as scheduler,
    ):
        study = f"{path.stem}-{record['id'][:6]}"
        for run, _ in runs.values():
            run.study = study
        scheduler.finish(run for run, _ in runs.values())
        rows = [results.cell_row(run, label) for run, label in runs.values()]
        readable, folds = [results.readable(row) for row in rows], results.over_folds(rows)
        write_text(folder / "results.csv", to_csv(rows))
        write_text(folder / "results.md", "\n".join(to_markdown(t) for t in (readable, folds) if t))
        scheduler.tracker.log(
            [record["id"], rows],
            lambda: {"results": table(rows), **({"folds": table(folds)} if folds else {})},
            study,
            name=f"benchmark-{study}",
            job_type="benchmark",
        )
    return {"rows": rows, "table": readable, "folds": folds, "output": str(folder)}


def _cells(shared: Settings, given: Settings) -> Iterator[tuple[str, RunConfig]]:
    """Each cell's label and resolved config. This takes the axes out of both trees."""
    experiment = given.pop("experiment", shared.pop("experiment", None))
    models, protocols = (
        _axis(given.pop(axis, shared.pop(axis, None))) for axis in ("models", "protocols")
    )
    datasets = _axis(shared.pop("data", None))
    for model in models:
        entry = dict(model) if isinstance(model, dict) else {"name": model} if model else {}
        label = entry.pop("label", None)
        own = {k: v for k, v in configs.flatten(entry).items() if k != "name"}
        varied = ",".join(f"{k}={v}" for k, v in own.items() if not k.startswith("data."))
        sections = {key: entry.pop(key) for key in list(entry) if key.split(".")[0] in _SECTIONS}
        for dataset, protocol in product(datasets, protocols):
            splitting = protocol if isinstance(protocol, dict) else {"protocol": protocol}
            layers = [shared, {"data": dataset or {}}, {"model": entry}, sections]
            cell = configs.combine(*layers, {"data": splitting if protocol else {}})
            for config in _folds(load_settings(experiment, configs.override(cell, given))):
                name = config.model.name
                yield str(label or (f"{name} ({varied})" if varied else name)), config


def _axis(value: Any) -> list[Any]:
    value = literal(value) if isinstance(value, Written) else value
    if value == []:
        raise UserError("A benchmark's `models`, `data` and `protocols` cannot be empty lists.")
    return value if isinstance(value, list) else [value]


def _folds(settings: Settings) -> Iterator[RunConfig]:
    """Each entry of `holdout` is a fold. With none, a protocol stands for all of its folds."""
    holdouts = settings.get("data", {}).pop("holdout", None)
    config = resolve_run(settings)
    for holdout in _axis((open_folds(config) or None) if holdouts is None else holdouts):
        several = list(map(str, holdout)) if isinstance(holdout, list) else None
        yield config.with_data(holdout=several or (None if holdout is None else str(holdout)))
