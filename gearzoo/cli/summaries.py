"""What the commands that measure print at their end."""

from typing import TYPE_CHECKING, cast

from gearzoo.analysis import compare, overall, wording
from gearzoo.cli.printing import short, show_line, show_table
from gearzoo.core.metrics import is_fraction
from gearzoo.core.spec import DataSummary
from gearzoo.core.tables import Row, percent
from gearzoo.runs.records import FoldsSummary, Summary

if TYPE_CHECKING:
    from gearzoo.analysis.explain import Explanation
    from gearzoo.experiments.benchmark import BenchmarkOutcome
    from gearzoo.experiments.sweep import SweepOutcome
    from gearzoo.inference.evaluate import EvaluatedData, Evaluation

_BY_FILE = ("auroc", "file_accuracy", "false_alarms", "missed_faults")
_HEADLINES = ("balanced_accuracy", "accuracy", *_BY_FILE, "f1", "calibration_error", "unfamiliar")
_MOST_ROWS = 15


def show_training(summary: Summary | FoldsSummary) -> None:
    if "folds" in summary:
        _show_folds(cast(FoldsSummary, summary))
    else:
        _show_run(summary)


def show_sweep(outcome: "SweepOutcome") -> None:
    rows = [short(trial) for trial in outcome["trials"][:_MOST_ROWS]]
    show_table(rows, f"The best of {len(outcome['trials'])} trials, on validation data")
    if outcome["winner"]:
        show_line(f"The winner's config is {outcome['config']}")
        _show_run(outcome["winner"])
    else:
        show_line("No trial finished, so there is no winner.")


def show_benchmark(outcome: "BenchmarkOutcome") -> None:
    show_table(outcome["table"], "Test figures in %")
    if outcome["folds"]:
        show_table(outcome["folds"], "Over the folds")
    show_line(f"results.csv and results.md are in {outcome['output']}")


def show_comparison(rows: list[compare.Ranked]) -> None:
    groups = compare.by_test_data(rows)
    if len(groups) > 1:
        show_line("These runs' test data differ, so each test has its own table.")
    for group in groups:
        show_table([compare.readable(row) for row in group], group[0]["test_data"])
    print(f"\n{compare.EXPLANATION}")
    for table in (tables := compare.overall_tables(rows)):
        show_table([overall.readable(place) for place in table], overall.title(table))
    if tables:
        print(f"\n{overall.EXPLANATION}")


def show_evaluation(outcome: "Evaluation") -> None:
    results = {
        "clean" if level["snr_db"] is None else f"{level['snr_db']:g} dB": level["metrics"]
        for level in outcome["results"]
    }
    rows = [
        {"metric, %": name} | {title: percent(found.get(name)) for title, found in results.items()}
        for name in filter(is_fraction, results["clean"])
    ]
    show_table(rows, f"{outcome['windows']} windows of {_data_title(outcome['data'])}")
    wrong = outcome["results"][0]["wrong_files"].items()
    _show_wrong([{"file": file, "diagnosis": said} for file, said in wrong], "--json")
    for note in outcome["notes"]:
        show_line(note)


def show_explanation(explanation: "Explanation") -> None:
    from gearzoo.analysis.explain import deciding_bands, order_rows

    if "diagnosis" in explanation:
        show_line(f"Diagnosis: {explanation['diagnosis']['label']}. {deciding_bands(explanation)}")
    if explanation["orders"]:
        show_table(order_rows(explanation["orders"]))
    show_line(explanation["page"])


def _show_run(summary: Summary) -> None:
    metrics = summary["metrics"]
    split = "test" if "test/accuracy" in metrics else "val"
    kinds = ("recall", "component_f1") if summary.get("names_components") else ("recall",)
    names = [f"{split}/{name}" for name in _HEADLINES]
    names += [name for name in metrics if name.startswith(tuple(f"{split}/{k}/" for k in kinds))]
    if metrics:
        title = (
            f"{summary['model']} on {_data_title(summary['data'])}, {len(summary['seeds'])} seed(s)"
        )
        show_table(wording.metric_rows(metrics, names), title)
    _show_wrong(wording.wrong_file_rows(summary), "files.csv")
    print()
    for line in (*wording.remarks(summary), f"Results are in {summary['output']}"):
        show_line(line)


def _show_folds(summary: FoldsSummary) -> None:
    folds, protocol = summary["folds"], summary["protocol"]
    _show_wrong([row for fold in folds for row in wording.wrong_file_rows(fold)], "files.csv")
    names = [f"test/{name}" for name in ("balanced_accuracy", "accuracy", *_BY_FILE)]
    rows: list[Row] = [
        {f"held-out {protocol}": fold["data"]["holdout"]}
        | {
            name: percent(fold["metrics"][name]["mean"])
            for name in names
            if name in fold["metrics"]
        }
        | ({"": "no better than chance"} if fold.get("at_chance") else {})
        for fold in folds
    ]
    data = "SIMULATED data" if folds[0]["data"]["simulated"] else folds[0]["data"]["name"]
    show_table(rows, f"{summary['model']} on {data}, in %")
    print()
    for seed, reason in summary["failed"].items():
        show_line(f"Seed {seed} failed: {reason}")
    show_line(f"Results are in {summary['output']}")
    for remark in (remark for fold in folds for remark in fold.get("remarks", [])):
        show_line(remark)
    if found := summary["metrics"].get("test/auroc"):
        show_line(
            f"AUROC: mean {percent(found['mean'])} %, worst {percent(min(found['values']))} %"
        )
    if found := summary["metrics"].get(names[0]):
        show_line(
            f"Balanced accuracy over {len(folds)} folds: mean {percent(found['mean'])} %, "
            f"worst {percent(min(found['values']))} % at {protocol} {summary['worst']}"
        )


def _show_wrong(rows: list[Row], whole: str) -> None:
    if rows:
        more = f" (the first {_MOST_ROWS}; {whole} has all)" if len(rows) > _MOST_ROWS else ""
        show_table(rows[:_MOST_ROWS], f"Recordings that went wrong{more}")


def _data_title(data: "DataSummary | EvaluatedData") -> str:
    simulated = "SIMULATED data" if data["simulated"] else data["name"]
    return f"{simulated} ({data['split']}; window {data['window']}, channels {data['channels']})"
