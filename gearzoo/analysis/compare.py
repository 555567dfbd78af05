"""`gearzoo compare`: rank runs, and say which differences are more than the seeds' scatter."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

from gearzoo.analysis.runs import Finished, find_runs
from gearzoo.config import Tree
from gearzoo.tables import interval, percent

METRIC = "test/balanced_accuracy"
ALPHA = 0.05
EXPLANATION = (
    "Ranked by balanced test accuracy, in %. A difference is real when Welch's t-test over the "
    "seeds gives p < 0.05 after Holm's correction for all pairs in the table. That covers the "
    "chance in training, not the choice of test recordings."
)


def compare(folders: Iterable[str | Path]) -> list[Tree]:
    """A row per run. Runs are ranked and tested only against those with the same test data."""
    return rank(find_runs(folders))


def rank(runs: list[Finished]) -> list[Tree]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.summary["data"]["test_fingerprint"]].append(run)
    return [row for group in groups.values() for row in _rank_group(group)]


def by_test_data(rows: list[Tree]) -> list[list[Tree]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["test_fingerprint"]].append(row)
    return list(groups.values())


def readable(row: Tree) -> Tree:
    p = row["p_against_best"]
    verdict = (
        "not testable" if p is None else f"{'real' if p < ALPHA else 'not shown'} (p = {p:.2g})"
    )
    return {
        "rank": row["rank"],
        "run": row["name"],
        "seeds": f"{row['seeds']} ({row['failed']} failed)" if row["failed"] else row["seeds"],
        "mean": percent(row["mean"]),
        "std": percent(row["std"]),
        "95 % interval": interval(row["ci95"]),
        "parameters": f"{row['parameters']:,.0f}",
        "kB": f"{row['checkpoint_bytes'] / 1000:,.0f}",
        "seconds a seed": f"{row['train_seconds']:.1f}",
        "gap to the best": "" if row["rank"] == 1 else verdict,
        "really beats ranks": ", ".join(map(str, row["beats_ranks"])),
    }


def welch(one: Sequence[float], other: Sequence[float]) -> float | None:
    """The p-value of equal means. Without scatter in the seeds there is nothing to test against."""
    from scipy.stats import ttest_ind

    if min(len(one), len(other)) < 2:
        return None
    if len(set(one)) == len(set(other)) == 1:
        return 1.0 if one[0] == other[0] else None
    with warnings.catch_warnings(action="ignore"):  # SciPy warns when one side has no scatter.
        return float(ttest_ind(one, other, equal_var=False).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, running = [0.0] * len(p_values), 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = running = min(
            1.0, max(running, (len(p_values) - place) * p_values[index])
        )
    return adjusted


def _rank_group(runs: list[Finished]) -> list[Tree]:
    runs = sorted(runs, key=lambda run: -run.summary["metrics"][METRIC]["mean"])
    figures = [run.summary["metrics"][METRIC] for run in runs]
    raw = {
        (a, b): p
        for a, b in combinations(range(len(runs)), 2)
        if (p := welch(figures[a]["values"], figures[b]["values"])) is not None
    }
    adjusted = dict(zip(raw, holm(list(raw.values()))))
    return [
        {
            "rank": place + 1,
            "name": run.name,
            "model": run.summary["model"],
            "folder": str(run.folder.path),
            "metric": METRIC,
            **figures[place],
            "seeds": len(run.summary["seeds"]),
            "failed": len(run.summary["failed"]),
            **{
                key: run.summary[key] for key in ("parameters", "checkpoint_bytes", "train_seconds")
            },
            "p_against_best": adjusted.get((0, place)),
            "beats_ranks": [b + 1 for (a, b), p in adjusted.items() if a == place and p < ALPHA],
            "test_data": run.test_data,
            "test_fingerprint": run.summary["data"]["test_fingerprint"],
        }
        for place, run in enumerate(runs)
    ]
