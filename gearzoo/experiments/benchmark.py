"""`gearzoo benchmark`: models × data × protocols × seeds, resumable cell by cell."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from gearzoo import config as configs
from gearzoo.config import Overrides, Tree
from gearzoo.errors import UserError
from gearzoo.experiments import results
from gearzoo.files import digest, write_text
from gearzoo.options import Typed, literal, plain
from gearzoo.tables import to_csv, to_markdown
from gearzoo.training import settings
from gearzoo.training.building import open_data
from gearzoo.training.folder import claim
from gearzoo.training.run import Run
from gearzoo.training.runner import Runner
from gearzoo.training.wandb_session import table

#: Settings that may change between two commands on one folder, as no cell's numbers depend on them.
_FREE = ("output", "jobs", "cluster", "repeats", "plugins", "wandb.", "data.root", "data.download")

#: The groups of settings that an entry of `models` may carry beside the model's own options.
_SECTIONS = ("recipe", "trainer", "data")


def benchmark(file: str | Path, overrides: Overrides = ()) -> Tree:
    """Run every cell of a grid, and write `results.csv` and `results.md`. The same call resumes."""
    path, given = configs.locate("benchmark", file), configs.parse_overrides(overrides)
    shared = configs.read_yaml(path)
    cells = list(_cells(shared, given))
    first = cells[0][1]
    fixed = {k: v for k, v in configs.flatten(plain(given)).items() if not k.startswith(_FREE)}
    identity = {"benchmark": path.stem, "parameters": fixed}
    default = Path("runs", f"benchmark-{path.stem}-{digest(identity)[:8]}")
    folder = Path(settings.absolute(first["output"] or default))
    runs: dict[str, tuple[Run, str]] = {}
    for label, config in cells:
        data = config["data"]
        words = [label, data["name"], data["protocol"], data["holdout"]]
        name = re.sub(r"[^\w.]+", "-", "-".join(filter(None, words)))[:100].strip(".-")
        run = Run(config | {"output": None}, name, parent=folder)
        runs[run.folder.path.name] = run, label
    jobs = sum(len(run.seeds) for run, _ in runs.values())
    with (
        claim(folder, "benchmark", identity, ("results.*",)) as key,
        Runner(first, jobs, folder) as runner,
    ):
        for _ in runner.drive(run for run, _ in runs.values()):
            pass
        rows = [results.cell_row(run, label) for run, label in runs.values()]
        readable, folds = [results.readable(row) for row in rows], results.over_folds(rows)
        write_text(folder / "results.csv", to_csv(rows))
        write_text(
            folder / "results.md", "\n".join(map(to_markdown, filter(None, [readable, folds])))
        )
        runner.tracker.log(
            [key, rows],
            lambda: {"results": table(rows), **({"folds": table(folds)} if folds else {})},
            name=f"benchmark-{path.stem}",
            job_type="benchmark",
        )
    return {"rows": rows, "table": readable, "folds": folds, "output": str(folder)}


def _cells(shared: Tree, given: Tree) -> Iterator[tuple[str, Tree]]:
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
            for config in _folds(configs.load(experiment, configs.override(cell, given))):
                name = config["model"]["name"]
                yield str(label or (f"{name} ({varied})" if varied else name)), config


def _axis(value: Any) -> list[Any]:
    value = literal(value) if isinstance(value, Typed) else value
    if value == []:
        raise UserError("A benchmark's `models`, `data` and `protocols` cannot be empty lists.")
    return value if isinstance(value, list) else [value]


def _folds(tree: Tree) -> Iterator[Tree]:
    """A protocol that holds out a condition, with no value given, stands for each value in turn."""
    holdouts = tree.get("data", {}).pop("holdout", None)
    config = settings.resolve(tree)
    protocol = config["data"]["protocol"]
    if holdouts is None and protocol not in ("recording", "paper"):
        values = dict.fromkeys(row.condition(protocol) for row in open_data(config).table)
        holdouts = [value for value in values if value is not None] or None
    for holdout in _axis(holdouts):
        yield config | {
            "data": config["data"] | {"holdout": None if holdout is None else str(holdout)}
        }
