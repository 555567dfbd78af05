"""`gearzoo compare`: rank runs, and say which differences are more than chance."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import NotRequired

from gearzoo.analysis.overall import Overall, rank_overall
from gearzoo.analysis.runs import Finished, find_runs
from gearzoo.analysis.significance import METRIC, adjusted, beaten, verdict
from gearzoo.core.statistics import Floats, Statistic, paired, weighted_interval, welch
from gearzoo.core.tables import Row, interval, percent
from gearzoo.tasks.predictions import accuracy_by_group

EXPLANATION = (
    "Ranked by balanced test accuracy, in %. A difference is real only if it survives both kinds "
    "of chance: Welch's t-test over the seeds, and a t-test paired by test recording or group. "
    "The larger p must be below 0.05 after Holm's correction for all pairs in the table."
)


class Ranked(Statistic):
    rank: int
    name: str
    model: str
    folder: str
    metric: str
    file_accuracy: float | None
    #: A detector's.
    auroc: float | None
    seeds: int
    failed: int
    parameters: float
    checkpoint_bytes: float
    train_seconds: float
    #: The larger of the next two, after Holm's correction.
    p_against_best: float | None
    p_seeds: float | None
    p_recordings: float | None
    beats_ranks: list[int]
    test_data: str
    test_fingerprint: str
    #: Where the same settings were run on several tests: their place in the ranking over those.
    overall: NotRequired[Overall]


def compare(folders: Iterable[str | Path] | str | Path) -> list[Ranked]:
    """A row per run, ranked and tested against the runs that have the same test data.

    Args:
        folders: Run folders, or folders above them.

    Example:
        >>> [(row["rank"], row["name"], row["beats_ranks"]) for row in gearzoo.compare("runs")]
        [(1, 'gearnet', [2]), (2, 'svm', [])]
    """
    return rank(find_runs(folders))


def rank(runs: list[Finished]) -> list[Ranked]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.summary["data"]["test_fingerprint"]].append(run)
    overall = {str(run.folder.path): place for run, place in rank_overall(runs)}
    rows = [row for group in groups.values() for row in _rank_group(group)]
    return [
        row | {"overall": overall[row["folder"]]} if row["folder"] in overall else row
        for row in rows
    ]


def by_test_data(rows: list[Ranked]) -> list[list[Ranked]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["test_fingerprint"]].append(row)
    return list(groups.values())


def overall_tables(rows: list[Ranked]) -> list[list[Overall]]:
    tables: dict[int, dict[int, Overall]] = defaultdict(dict)
    for place in (row["overall"] for row in rows if "overall" in row):
        tables[place["table"]][place["rank"]] = place
    return [[table[rank] for rank in sorted(table)] for table in tables.values()]


def readable(row: Ranked) -> Row:
    return {
        "rank": row["rank"],
        "run": row["name"],
        "seeds": f"{row['seeds']} ({row['failed']} failed)" if row["failed"] else row["seeds"],
        "mean": percent(row["mean"]),
        "95 % over seeds": interval(row["ci95"]),
        "over recordings": interval(row.get("ci95_recordings")),
        "by file": percent(row["file_accuracy"]),
        **({} if row["auroc"] is None else {"AUROC": percent(row["auroc"])}),
        "parameters": f"{row['parameters']:,.0f}",
        "kB": f"{row['checkpoint_bytes'] / 1000:,.0f}",
        "seconds a seed": f"{row['train_seconds']:.1f}",
        "gap to the best": "" if row["rank"] == 1 else verdict(row["p_against_best"]),
        "really beats ranks": ", ".join(map(str, row["beats_ranks"])),
    }


def _rank_group(runs: list[Finished]) -> list[Ranked]:
    runs = sorted(runs, key=lambda run: -run.summary["metrics"][METRIC]["mean"])
    figures, groups = [run.summary["metrics"][METRIC] for run in runs], _by_group(runs)
    pairs = list(combinations(range(len(runs)), 2))
    by_seed = {(a, b): welch(figures[a]["values"], figures[b]["values"]) for a, b in pairs}
    by_recording = {
        (a, b): paired(groups[a][0] - groups[b][0], groups[a][1])
        for a, b in pairs
        if a in groups and b in groups
    }
    both = {pair: (by_seed[pair], by_recording.get(pair)) for pair in pairs}
    p_values = adjusted(
        {k: None if a is None or b is None else max(a, b) for k, (a, b) in both.items()}
    )
    rows: list[Ranked] = []
    for place, (run, found) in enumerate(zip(runs, figures)):
        summary, by_file = run.summary, run.summary["metrics"].get("test/file_accuracy")
        rows.append(
            {
                "rank": place + 1,
                "name": run.name,
                "model": summary["model"],
                "folder": str(run.folder.path),
                "metric": METRIC,
                "mean": found["mean"],
                "std": found["std"],
                "ci95": found["ci95"],
                "ci95_recordings": weighted_interval(*groups[place]) if place in groups else None,
                "values": found["values"],
                "file_accuracy": by_file["mean"] if by_file else None,
                "auroc": auroc["mean"] if (auroc := summary["metrics"].get("test/auroc")) else None,
                "seeds": len(summary["seeds"]),
                "failed": len(summary["failed"]),
                "parameters": summary["parameters"],
                "checkpoint_bytes": summary["checkpoint_bytes"],
                "train_seconds": summary["train_seconds"],
                "p_against_best": p_values.get((0, place)),
                "p_seeds": by_seed.get((0, place)),
                "p_recordings": by_recording.get((0, place)),
                "beats_ranks": beaten(place, p_values),
                "test_data": run.test_data,
                "test_fingerprint": summary["data"]["test_fingerprint"],
            }
        )
    return rows


def _by_group(runs: list[Finished]) -> dict[int, tuple[Floats, Floats]]:
    """Each run's accuracy by group. Their windows are the same; the coarsest grouping counts."""
    firsts = {n: test for n, run in enumerate(runs) if (test := next(run.tests(), None))}
    coarsest = min(
        (test.group for test in firsts.values()), key=lambda g: len(set(g)), default=None
    )
    return {n: accuracy_by_group(runs[n].tests(), balanced=True, group=coarsest) for n in firsts}
