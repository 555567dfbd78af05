"""A benchmark's rows: as numbers for the CSV, and in words for reading."""

from collections import defaultdict
from statistics import fmean
from typing import TypedDict

from gearzoo.core.registry import DATA
from gearzoo.core.tables import Row, interval, percent
from gearzoo.runs.run import Run


class Cell(TypedDict):
    model: str
    data: str
    conditions: str
    protocol: str
    holdout: str | None
    window: int
    channels: str
    seeds: int
    failed: int
    accuracy: float | None
    std: float | None
    ci95_low: float | None
    ci95_high: float | None
    balanced_accuracy: float | None
    file_accuracy: float | None
    false_alarms: float | None
    missed_faults: float | None
    auroc: float | None
    f1: float | None
    calibration_error: float | None
    unfamiliar: float | None
    val_accuracy: float | None
    val_loss: float | None
    parameters: float | None
    checkpoint_bytes: float | None
    epochs: float | None
    train_seconds: float | None
    device: str | None
    values: str
    test_fingerprint: str
    folder: str


def cell_row(run: Run, label: str) -> Cell:
    summary, data = run.summary, run.config.data
    means = {name: found["mean"] for name, found in summary["metrics"].items()}
    accuracy = summary["metrics"].get("test/accuracy")
    bounds = accuracy["ci95"] if accuracy else None
    conditions = [
        f"{key}={data.options[key]}" for key in getattr(DATA.get(data.name), "selecting", ())
    ]
    return {
        "model": label,
        "data": data.name + (" (simulated)" if run.data["simulated"] else ""),
        "conditions": " ".join(conditions).replace("'", "").replace(", ", ","),
        "protocol": run.data["protocol"],
        "holdout": run.data["holdout"],
        "window": run.data["window"],
        "channels": str(run.data["channels"]),
        "seeds": len(summary["seeds"]),
        "failed": len(summary["failed"]),
        "accuracy": means.get("test/accuracy"),
        "std": accuracy["std"] if accuracy else None,
        "ci95_low": bounds[0] if bounds else None,
        "ci95_high": bounds[1] if bounds else None,
        "balanced_accuracy": means.get("test/balanced_accuracy"),
        "file_accuracy": means.get("test/file_accuracy"),
        "false_alarms": means.get("test/false_alarms"),
        "missed_faults": means.get("test/missed_faults"),
        "auroc": means.get("test/auroc"),
        "f1": means.get("test/f1"),
        "calibration_error": means.get("test/calibration_error"),
        "unfamiliar": means.get("test/unfamiliar"),
        "val_accuracy": means.get("val/accuracy"),
        "val_loss": means.get("val/loss"),
        "parameters": summary.get("parameters"),
        "checkpoint_bytes": summary.get("checkpoint_bytes"),
        "epochs": summary.get("epochs"),
        "train_seconds": summary.get("train_seconds"),
        "device": summary.get("device"),
        "values": " ".join(f"{value:.6f}" for value in (accuracy["values"] if accuracy else ())),
        "test_fingerprint": run.data["test_fingerprint"],
        "folder": run.folder.path.name,
    }


def readable(row: Cell) -> Row:
    bounds = [bound for bound in (row["ci95_low"], row["ci95_high"]) if bound is not None]
    return {
        **_setting(row),
        "held out": row["holdout"],
        "seeds": f"{row['seeds']} ({row['failed']} failed)" if row["failed"] else row["seeds"],
        "balanced accuracy": percent(row["balanced_accuracy"]),
        "accuracy": percent(row["accuracy"]),
        "std": percent(row["std"]),
        "95 % interval": interval(bounds),
        "file accuracy": percent(row["file_accuracy"]),
        **({} if row["auroc"] is None else {"AUROC": percent(row["auroc"])}),
        "parameters": None if row["parameters"] is None else round(row["parameters"]),
        "seconds a seed": row["train_seconds"] and round(row["train_seconds"], 1),
    }


def over_folds(rows: list[Cell]) -> list[Row]:
    """The mean and the worst fold, for each protocol that holds out a condition."""
    groups = defaultdict(list)
    for row in rows:
        if row["holdout"] is not None:
            groups[tuple(_setting(row).values())].append(row)
    table: list[Row] = []
    for folds in groups.values():
        figures = [f["balanced_accuracy"] for f in folds if f["balanced_accuracy"] is not None]
        complete = len(figures) == len(folds)
        worst = folds[figures.index(min(figures))] if complete else None
        table.append(
            {
                **_setting(folds[0]),
                "folds": len(folds),
                "mean balanced accuracy": percent(fmean(figures) if complete else None),
                "worst": f"{percent(min(figures))} at {worst['holdout']}" if worst else "n/a",
            }
        )
        if areas := [fold["auroc"] for fold in folds if fold["auroc"] is not None]:
            table[-1] = {**table[-1], "mean AUROC": percent(fmean(areas))}
    return table


def _setting(row: Cell) -> Row:
    return {
        k: v for k, v in row.items() if k in ("model", "data", "protocol", "window", "channels")
    }
