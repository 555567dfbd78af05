"""Results on standard output. Users' text is never taken for markup or for terminal codes."""

import json
import re
import sys
from collections.abc import Iterable
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gearzoo.tables import Rows, columns_of, interval, percent, to_csv

Tree = dict[str, Any]
_HEADLINES = ("balanced_accuracy", "accuracy", "f1", "calibration_error", "unfamiliar")


def show_json(value: object) -> None:
    print(json.dumps(value, indent=1))


def show_table(rows: Rows, title: str | None = None) -> None:
    columns = columns_of(rows)
    table = Table(
        *(Column(_text(column), overflow="fold") for column in columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*(_text(row.get(column)) for column in columns))
    if title:
        print(f"\n{_text(title)}")
    # In a file or a pipe nothing is wrapped, so that each row stays one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def show_summary(summary: Tree) -> None:
    data, metrics = summary["data"], summary["metrics"]
    for seed, reason in summary["failed"].items():
        print(f"Seed {seed} failed: {_text(reason)}")
    print(f"Results are in {summary['output']}")
    if not metrics:
        return
    split = "test" if "test/accuracy" in metrics else "val"
    names = [f"{split}/{name}" for name in _HEADLINES]
    names += [name for name in metrics if name.startswith(f"{split}/recall/")]
    if summary["model"] == "wt_mlcnn":
        names += [name for name in metrics if name.startswith(f"{split}/component_f1/")]
    rows = [
        {
            "metric, %": name,
            "mean": percent(metrics[name]["mean"]),
            "std": percent(metrics[name]["std"]),
            "95 % interval": interval(metrics[name]["ci95"]),
        }
        for name in names
    ]
    title = f"{summary['model']} on {_data_title(data)}, {len(summary['seeds'])} seed(s)"
    show_table(rows, title)


def show_sweep(outcome: Tree) -> None:
    rows = [{k: _short(v) for k, v in trial.items()} for trial in outcome["trials"][:15]]
    show_table(rows, f"The best of {len(outcome['trials'])} trials, on validation data")
    if outcome["winner"]:
        print(f"\nThe winner's config is {outcome['config']}")
        show_summary(outcome["winner"])
    else:
        print("No trial finished, so there is no winner.")


def show_benchmark(outcome: Tree) -> None:
    show_table(outcome["table"], "Test figures in %")
    if outcome["folds"]:
        show_table(outcome["folds"], "Over the folds")
    print(f"\nresults.csv and results.md are in {outcome['output']}")


def show_comparison(rows: list[Tree]) -> None:
    from gearzoo.analysis.compare import EXPLANATION, by_test_data, readable

    groups = by_test_data(rows)
    if len(groups) > 1:
        print("These runs' test data differ, so they are ranked only within each table.")
    for group in groups:
        show_table([readable(row) for row in group], group[0]["test_data"])
    print(f"\n{EXPLANATION}")


def show_evaluation(outcome: Tree) -> None:
    columns = [
        {"clean" if row["snr_db"] is None else f"{row['snr_db']:g} dB": row["metrics"]}
        for row in outcome["results"]
    ]
    results = {title: metrics for column in columns for title, metrics in column.items()}
    names = [name for name in outcome["results"][0]["metrics"] if not name.endswith("/loss")]
    rows = [
        {"metric, %": name} | {title: percent(found.get(name)) for title, found in results.items()}
        for name in names
    ]
    show_table(rows, f"{outcome['windows']} windows of {_data_title(outcome['data'])}")
    for note in outcome["notes"]:
        print(_text(note))


def show_predictions(rows: list[Tree], form: str) -> None:
    for row in rows:
        if "error" in row:
            print(f"Error: {_text(row['error'])}", file=sys.stderr)
    if form == "json":
        show_json(rows)
        return
    flat = [{k: _joined(v) for k, v in row.items() if k != "probabilities"} for row in rows]
    if form == "csv":
        sys.stdout.write(to_csv(flat))
    elif readable := [{k: _short(v) for k, v in row.items()} for row in flat if "error" not in row]:
        show_table(readable)


def show_entries(entries: list[Tree]) -> None:
    hidden = ("options", "file")
    show_table([{k: v for k, v in entry.items() if k not in hidden} for entry in entries])


def show_options(entries: list[Tree]) -> None:
    for entry in entries:
        rows = [{"key": k, "default": json.dumps(v)} for k, v in entry["options"].items()]
        show_table(rows, f"{entry['name']}: {entry['description']}")
        if "file" in entry:
            print(f"\nFrom {entry['file']}")


def _data_title(data: Tree) -> str:
    simulated = "SIMULATED data" if data["simulated"] else data["name"]
    return f"{simulated} ({data['split']}; window {data['window']}, channels {data['channels']})"


def _joined(value: object) -> object:
    return (
        " + ".join(map(str, value))
        if isinstance(value, Iterable) and not isinstance(value, str)
        else value
    )


def _short(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else value


def _text(value: object) -> Text:
    return Text("" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value)))
