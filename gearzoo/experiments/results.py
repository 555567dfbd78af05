"""A benchmark's rows: as numbers for the CSV, and in words for reading."""

from collections import defaultdict
from statistics import fmean

from gearzoo.config import Tree
from gearzoo.tables import interval, percent
from gearzoo.training.run import Run

_NO_FIGURE: Tree = {"mean": None, "std": None, "ci95": None, "values": []}


def cell_row(run: Run, label: str) -> Tree:
    summary, options = run.summary, run.config["data"]

    def figure(name: str) -> Tree:
        found: Tree = summary["metrics"].get(name, _NO_FIGURE)
        return found

    accuracy = figure("test/accuracy")
    low, high = accuracy["ci95"] or (None, None)
    conditions = [
        f"{k}={options[k]}" for k in ("gear", "speeds", "loads", "repeats") if k in options
    ]
    return {
        "model": label,
        "data": options["name"] + (" (simulated)" if run.data["simulated"] else ""),
        "conditions": " ".join(conditions).replace("'", "").replace(", ", ","),
        "protocol": options["protocol"],
        "holdout": options["holdout"],
        "window": run.data["window"],
        "channels": str(run.data["channels"]),
        "seeds": len(summary["seeds"]),
        "failed": len(summary["failed"]),
        "accuracy": accuracy["mean"],
        "std": accuracy["std"],
        "ci95_low": low,
        "ci95_high": high,
        "balanced_accuracy": figure("test/balanced_accuracy")["mean"],
        "f1": figure("test/f1")["mean"],
        "calibration_error": figure("test/calibration_error")["mean"],
        "unfamiliar": figure("test/unfamiliar")["mean"],
        "val_accuracy": figure("val/accuracy")["mean"],
        "val_loss": figure("val/loss")["mean"],
        **{key: summary.get(key) for key in ("parameters", "checkpoint_bytes", "epochs")},
        **{key: summary.get(key) for key in ("train_seconds", "device")},
        "values": " ".join(f"{value:.6f}" for value in accuracy["values"]),
        "test_fingerprint": run.data["test_fingerprint"],
        "folder": run.folder.path.name,
    }


def readable(row: Tree) -> Tree:
    bounds = None if row["ci95_low"] is None else [row["ci95_low"], row["ci95_high"]]
    return {
        **_setting(row),
        "held out": row["holdout"],
        "seeds": f"{row['seeds']} ({row['failed']} failed)" if row["failed"] else row["seeds"],
        "balanced accuracy": percent(row["balanced_accuracy"]),
        "accuracy": percent(row["accuracy"]),
        "std": percent(row["std"]),
        "95 % interval": interval(bounds),
        "parameters": None if row["parameters"] is None else round(row["parameters"]),
        "seconds a seed": row["train_seconds"] and round(row["train_seconds"], 1),
    }


def over_folds(rows: list[Tree]) -> list[Tree]:
    """The mean and the worst fold, for each protocol that holds out a condition."""
    groups = defaultdict(list)
    for row in rows:
        if row["holdout"] is not None:
            groups[tuple(_setting(row).values())].append(row)
    table = []
    for folds in groups.values():
        figures = [fold["balanced_accuracy"] for fold in folds]
        complete = None not in figures
        worst = folds[figures.index(min(figures))] if complete else None
        table.append(
            {
                **_setting(folds[0]),
                "folds": len(folds),
                "mean balanced accuracy": percent(fmean(figures) if complete else None),
                "worst": f"{percent(min(figures))} at {worst['holdout']}" if worst else "n/a",
            }
        )
    return table


def _setting(row: Tree) -> Tree:
    return {key: row[key] for key in ("model", "data", "protocol", "window", "channels")}
