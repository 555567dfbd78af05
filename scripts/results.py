"""Rewrite the tables in docs/ from the CSV files in docs/results.

Usage: python scripts/results.py                  the tables only
       python scripts/results.py data.root=DIR    first run every benchmark again (hours)

DIR holds PHM 2009. The bearing benchmarks and scripts/new_machine.py are run on their own.
"""

import csv
import re
import shutil
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from gearzoo.core.tables import interval, percent, to_markdown

DOCS = Path(__file__).resolve().parents[1] / "docs"
#: For each CSV file, its benchmark and that benchmark's settings.
BENCHMARKS = {
    "eca_cn_ablation": ["eca_cn_ablation"],
    "eca_cn_paper_protocol": ["eca_cn_paper_protocol"],
    "eca_cn_comparison": [
        "eca_cn_comparison",
        "models=[random_forest,fft_cnn,svm,fnn,wt_mlcnn]",
        "repeats=4",
    ],
    "subcnn_phm2009": ["subcnn_phm2009"],
    "gearnet": ["zoo", "models=[gearnet]"],
    "standards": ["zoo", "models=[wdcnn,resnet1d,bilstm,inception_time]", "repeats=4"],
    "held_out_speed": ["held_out_speed"],
    "held_out_load": ["held_out_load"],
    "speed_pairs": ["speed_pairs"],
    **{name: [name] for name in ("order_tracking", "ordernet_phm2009", "anomaly_phm2009")},
}
#: Test accuracy in the ECA-CN paper, in %.
PAPER = {
    "eca_cn": "99.63 ± 0.22",
    "eca_cn_relu": "99.29",
    "cn_gelu": "98.51",
    "fft_cnn": "99.33",
    "random_forest": "97.24",
    "svm": "92.83",
    "fnn": "91.62",
    "wt_mlcnn": "94.02 ± 0.75",
}
Row = dict[str, str]


def read(*names: str) -> list[Row]:
    texts = [(DOCS / "results" / f"{name}.csv").read_text(encoding="utf-8") for name in names]
    return [row for text in texts for row in csv.DictReader(text.splitlines())]


def accuracy_table(*names: str) -> list[Row]:
    rows = sorted(read(*names), key=lambda row: -float(row["accuracy"]))
    with_paper = any(row["model"] in PAPER for row in rows)
    return [
        {
            "model": row["model"],
            "seeds": row["seeds"],
            "accuracy, %": f"{percent(float(row['accuracy']))} ± {percent(float(row['std']))}",
            "95 % interval": interval([float(row["ci95_low"]), float(row["ci95_high"])]),
            **({"paper, %": PAPER.get(row["model"], "")} if with_paper else {}),
            "calibration error, %": percent(float(row["calibration_error"])),
            "parameters": f"{float(row['parameters']):,.0f}",
            "kB": f"{float(row['checkpoint_bytes']) / 1000:,.0f}",
            "s a seed": f"{float(row['train_seconds']):.0f}",
        }
        for row in rows
    ]


def fold_table(name: str, *, each: bool = True) -> list[Row]:
    by_model = defaultdict(list)
    for row in read(name):
        by_model[row["model"]].append(row)
    table = []
    for model, folds in by_model.items():
        figures = [float(fold["accuracy"]) for fold in folds]
        table.append(
            {
                "model": model,
                "window": folds[0]["window"],
                "channels": folds[0]["channels"].strip("[]"),
                **{fold["holdout"]: percent(a) for fold, a in zip(folds, figures) if each},
                "mean": percent(fmean(figures)),
                "worst": percent(min(figures)),
                "flagged unfamiliar": percent(fmean(float(fold["unfamiliar"]) for fold in folds)),
            }
        )
    return table


def mean_of(rows: list[Row], column: str) -> str:
    return percent(fmean(float(row[column]) for row in rows))


def means_table(rows: list[Row], by: tuple[str, ...], **columns: str) -> list[Row]:
    """A row for each value of `by`, with the means of `columns` under their keywords."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in by)].append(row)
    return [
        dict(zip(by, key))
        | {title.replace("_", " "): mean_of(found, c) for title, c in columns.items()}
        for key, found in groups.items()
    ]


def bearing_table() -> list[Row]:
    table = []
    for name in ("cwru_drive", "cwru_fan", "bearing_rigs"):
        for model in ("ordernet", "gearnet"):
            folds = [row for row in read(name) if row["model"] == model]
            each = ", ".join(f"{f['holdout']}: {mean_of([f], 'balanced_accuracy')}" for f in folds)
            figures = {"mean": mean_of(folds, "balanced_accuracy"), "folds": each}
            table.append({"benchmark": name, "model": model, **figures})
    return table


def speed_table(device: str, *names: str) -> list[Row]:
    rows = [r for r in read("speed") if r["device"] == device and r["benchmark"] in names]
    columns = ("what", "gearzoo, s", "reference, s", "times faster", "note")
    return [{key: row[key] for key in columns if any(r[key] for r in rows)} for row in rows]


def tables() -> dict[str, list[Row]]:
    textbook = ("eca_cn", "cnn", "subcnn")
    return {
        "zoo": accuracy_table("eca_cn_ablation", "eca_cn_comparison", "gearnet", "standards"),
        "paper_protocol": accuracy_table("eca_cn_paper_protocol"),
        "subcnn": accuracy_table("subcnn_phm2009"),
        "held_out_speed": fold_table("held_out_speed"),
        "held_out_load": fold_table("held_out_load"),
        "speed_pairs": fold_table("speed_pairs", each=False),
        "bearings": bearing_table(),
        "ordernet_gears": means_table(
            read("ordernet_phm2009"), ("protocol",), balanced_accuracy="balanced_accuracy"
        ),
        "order_tracking": [
            {key: value for key, value in row.items() if key != "flagged unfamiliar"}
            for row in fold_table("order_tracking")
        ],
        "anomaly": means_table(
            read("anomaly_phm2009"),
            ("model", "protocol"),
            AUROC="auroc",
            false_alarms="false_alarms",
            missed_faults="missed_faults",
        ),
        "new_faults": means_table(
            [
                *(faults := read("new_machine_new_faults")),
                *(f | {"left out": "mean"} for f in faults),
            ],
            ("left out",),
            unfamiliar="unfamiliar",
            called_healthy="called healthy",
            known_files_right="known files right",
        ),
        **{
            f"adapting_{title}": means_table(
                read(*(f"new_machine_{name}" for name in names)),
                ("model", "method", "pool", "seeds"),
                accuracy="accuracy",
            )
            for title, names in (("speeds", ("pairs", "wdcnn_pairs")), ("loads", ("loads",)))
        },
        "few_labels": means_table(
            read("new_machine_few_labels"), (), from_scratch="from scratch", fine_tuned="fine-tuned"
        ),
        "ensembles": means_table(
            read("new_machine_ensembles"), (), one_seed="one seed", three_together="ensemble"
        ),
        "references": speed_table(
            "cpu", "expert", "release", *textbook, "minirocket", "overhead", "loading", "pruning"
        ),
        "scaling": speed_table("cpu", "main", "commands", "jobs", "large"),
        "gpu": speed_table("cuda", *textbook),
    }


def rendered(page: str) -> str:
    """The page, with what stands between `<!-- table NAME -->` and `<!-- end -->` renewed."""
    made = tables()
    return re.sub(
        r"(<!-- table (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + to_markdown(made[found[2]]) + found[3],
        page,
        flags=re.DOTALL,
    )


def main(settings: list[str]) -> None:
    if settings:
        import gearzoo

        for name, (benchmark, *own) in BENCHMARKS.items():
            output = gearzoo.benchmark(benchmark, [*own, *settings])["output"]
            shutil.copyfile(Path(output, "results.csv"), DOCS / "results" / f"{name}.csv")
    for page in DOCS.glob("*.md"):
        page.write_text(rendered(page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
