"""A run's figures in words, for the terminal and for the report."""

from collections.abc import Iterable, Mapping

from gearzoo.core.statistics import Statistic
from gearzoo.core.tables import Row, interval, percent
from gearzoo.runs.records import Summary


def metric_rows(metrics: Mapping[str, Statistic], names: Iterable[str]) -> list[Row]:
    rows: list[Row] = []
    for name in (name for name in names if name in metrics):
        found = metrics[name]
        row: Row = {"metric, %": name, "mean": percent(found["mean"]), "std": percent(found["std"])}
        row["95 % over seeds"] = interval(found["ci95"])
        if "ci95_recordings" in found:
            row["over recordings"] = interval(found["ci95_recordings"])
        rows.append(row)
    return rows


def wrong_file_rows(summary: Summary) -> list[Row]:
    return [
        {
            "file": file["file"],
            "label": file["label"],
            "model.ckpt says": file["diagnosis"],
            "confidence, %": percent(file["confidence"]),
            "seeds right": f"{file['seeds_right']} of {file['seeds']}",
        }
        for file in summary.get("wrong_files", [])
    ]


def remarks(summary: Summary) -> list[str]:
    found = [f"Seed {seed} failed: {why}" for seed, why in summary["failed"].items()]
    found += summary.get("remarks", [])
    if summary.get("at_chance"):
        chance = percent(1 / len(summary["data"]["classes"]))
        found.append(
            f"This run is no better than chance, which gives a balanced accuracy of {chance} %."
        )
    if summary.get("wrong_files") == []:
        found.append(f"Every seed diagnosed all {summary['tested_files']} test recordings rightly.")
    return found
