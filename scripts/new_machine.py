"""Measure the ways to start on a new machine, on helical PHM 2009, into docs/results.

Usage: python scripts/new_machine.py DIR WORK PART...

DIR holds PHM 2009, and WORK keeps the runs, so that the same command resumes. Parts may run side by
side: new_faults, pairs, wdcnn_pairs, loads, few_labels, ensembles.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

import gearzoo
from gearzoo.core.tables import Row, to_csv
from gearzoo.data.sets.phm2009 import PHM2009
from gearzoo.tasks.scoring import score

ROOT, WORK = sys.argv[1], Path(sys.argv[2])
SPEEDS, SEEDS = (30, 35, 40, 45), 3
ONE_SENSOR = {"loads": ["high"], "channels": [0], "window": 1024, "protocol": "speed"}
EVERYTHING = {"speeds": [*SPEEDS, 50], "loads": ["low", "high"], "window": 32768}
#: The classes of which unlabelled recordings are given.
POOLS = {
    "all classes": range(6),
    "healthy only": [0],
    "even half": [0, 2, 4],
    "odd half": [1, 3, 5],
}


@gearzoo.register_data("phm2009_part")
class Part(PHM2009):
    """PHM 2009 without one class, or with unlabelled recordings of some classes only."""

    without: int | None = None
    pool: tuple[int, ...] | None = None
    #: With this, the first repeat trains and is cut to so many samples.
    labelled: int | None = None

    def recordings(self) -> list[gearzoo.Recording]:
        classes, rows = list(self.faults()), []
        for row in super().recordings():
            case, first = classes.index(row.label), Path(str(row.signal)).stem.endswith("_1")
            if self.labelled:
                signal = self.selection().pick(self.selection().open(row)).samples()
                row = replace(row, signal=signal[: self.labelled if first else None])
            if self.pool and first and str(row.conditions[self.protocol]) == self.holdout:
                rows += [replace(row, label="")] * (case in self.pool)
            elif case != self.without:
                rows.append(row)
        return rows


def train(name: str, data: dict[str, Any], repeats: int = SEEDS, **settings: object) -> Any:
    common = {"repeats": repeats, "jobs": 0, "wandb.mode": "disabled", "output": str(WORK / name)}
    part = {"data": {"name": "phm2009_part", "root": ROOT, **data}}
    return gearzoo.train(None, common | part | settings)


def accuracy(summary: Any) -> float:
    return float(summary["metrics"]["test/accuracy"]["mean"])


def checkpoints(run: Any) -> list[Path]:
    return [Path(run["output"], f"seed-{seed}", "best.ckpt") for seed in run["seeds"]]


def new_faults() -> Iterator[Row]:
    table = Part(root=ROOT, **EVERYTHING).table  # type: ignore[arg-type]
    for case, fault in list(enumerate(dict.fromkeys(row.label for row in table)))[1:]:
        run = train(f"without-{case}", EVERYTHING | {"without": case})
        files = [str(row.signal) for row in table if row.label == fault]
        labels = [row["label"] for seed in checkpoints(run) for row in gearzoo.predict(seed, files)]
        yield {
            "left out": fault,
            "unfamiliar": fmean(label == "unfamiliar" for label in labels),
            "called healthy": fmean(label == "healthy" for label in labels),
            "known files right": run["metrics"]["test/file_accuracy"]["mean"],
        }


def adapted(run: Any, data: dict[str, Any], method: str | None, pool: Sequence[int]) -> float:
    """These methods act after an ordinary fit, so one fit serves all of them."""
    target, figures = Part(root=ROOT, pool=tuple(pool), **data), []
    for seed, checkpoint in enumerate(checkpoints(run)):
        model = gearzoo.load_model(checkpoint)
        target.serve(model.spec, None, model.recipe.batch_size)
        torch.manual_seed(seed)
        if method:
            gearzoo.create_method(method).adapt(model, target)
        scored = score(model, target.test_dataloader())
        figures.append(float((scored.scores.argmax(1) == scored.labels).float().mean()))
    return fmean(figures)


def methods(
    model: str, run: Any, data: dict[str, Any], fold: str, *, during: bool, pools: bool
) -> Iterator[Row]:
    cases = [(None, "all classes"), ("adabn", "all classes")]
    cases += [("self_training", pool) for pool in list(POOLS)[: None if pools else 1]]
    row = {"model": model, "fold": fold, "seeds": len(run["seeds"])}
    for method, pool in cases:
        found = adapted(run, data, method, POOLS[pool])
        yield row | {"method": method or "none", "pool": pool, "accuracy": found}
    for method in ("coral", "dann") * during:
        own = train(f"{model}-{method}-{fold}", data | {"adapt": True}, model=model, method=method)
        yield row | {"method": method, "pool": "all classes", "accuracy": accuracy(own)}


def pair(source: int, target: int) -> dict[str, Any]:
    return ONE_SENSOR | {"speeds": [source, target], "holdout": str(target)}


def source_run(model: str, source: int) -> Any:
    other = next(speed for speed in SPEEDS if speed != source)
    return train(f"{model}-from-{source}", pair(source, other), model=model)


def pairs(model: str = "gearnet") -> Iterator[Row]:
    for source, target in permutations(SPEEDS, 2):
        run, ours = source_run(model, source), model == "gearnet"
        fold = f"{source} to {target}"
        yield from methods(model, run, pair(source, target), fold, during=not ours, pools=ours)


def loads() -> Iterator[Row]:
    for load in ("low", "high"):
        data = EVERYTHING | {"protocol": "load", "holdout": load}
        yield from methods(
            "gearnet", train(f"load-{load}", data), data, load, during=True, pools=True
        )


def few_labels() -> Iterator[Row]:
    for target in SPEEDS:
        data = ONE_SENSOR | {"protocol": "recording", "speeds": [target], "labelled": 16_667}
        scratch = accuracy(train(f"scratch-{target}", data))
        for source in (speed for speed in SPEEDS if speed != target):
            tuned = fmean(
                accuracy(train(f"tuned-{source}-{target}-{n}", data, 1, seed=n, init=str(parent)))
                for n, parent in enumerate(checkpoints(source_run("gearnet", source)))
            )
            yield {"fold": f"{source} to {target}", "from scratch": scratch, "fine-tuned": tuned}


def ensembles() -> Iterator[Row]:
    for source, target in permutations(SPEEDS, 2):
        run, data = source_run("gearnet", source), {"data.speeds": [target]}
        outcomes = [gearzoo.evaluate(seed, data) for seed in checkpoints(run)]
        outcomes.append(gearzoo.evaluate(run["output"], data, ensemble=True))
        *each, whole = (found["results"][0]["metrics"]["test/accuracy"] for found in outcomes)
        yield {"fold": f"{source} to {target}", "one seed": fmean(each), "ensemble": whole}


PARTS: dict[str, Callable[[], Iterator[Row]]] = {
    "new_faults": new_faults,
    "pairs": pairs,
    "wdcnn_pairs": lambda: pairs("wdcnn"),
    "loads": loads,
    "few_labels": few_labels,
    "ensembles": ensembles,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for part in sys.argv[3:]:
        path = Path(__file__).parents[1] / "docs" / "results" / f"new_machine_{part}.csv"
        path.write_text(to_csv(list(PARTS[part]())), encoding="utf-8")
