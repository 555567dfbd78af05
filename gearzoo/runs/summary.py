"""A run's summary, from its seeds' results."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from gearzoo.core.statistics import exact_interval, weighted_interval
from gearzoo.runs.folder import RunFolder
from gearzoo.runs.records import FileResult, SeedResult, Summary
from gearzoo.runs.results import versions
from gearzoo.tasks.predictions import accuracy_by_group
from gearzoo.tasks.verdicts import file_outcomes
from gearzoo.training.repeat_statistics import RepeatStatistics

_MOST_WRONG_FILES = 100


def best_seed(results: Sequence[SeedResult]) -> int:
    def rank(result: SeedResult) -> tuple[float, float]:
        return result["metrics"]["val/balanced_accuracy"], -result["metrics"]["val/nll"]

    return max(results, key=rank)["seed"]


def shared_versions(results: Sequence[SeedResult]) -> dict[str, str]:
    """For each library, every version that trained a seed."""
    recorded = [result.get("versions", {}) for result in results] or [versions()]
    return {
        name: ", ".join(dict.fromkeys(found.get(name, "unknown") for found in recorded))
        for name in versions()
    }


def over_seeds(summary: Summary, results: Sequence[SeedResult]) -> Summary:
    return summary | {
        "metrics": RepeatStatistics(result["metrics"] for result in results).summary(),
        "best_seed": best_seed(results),
        "parameters": fmean(result["parameters"] for result in results),
        "checkpoint_bytes": fmean(result["checkpoint_bytes"] for result in results),
        "train_seconds": fmean(result["train_seconds"] for result in results),
        "epochs": fmean(result["epochs"] for result in results),
        "device": results[0]["device"],
        "remarks": [f"Seed {r['seed']}: {r['remark']}" for r in results if "remark" in r],
    }


def over_test(
    summary: Summary, folder: RunFolder, results: Sequence[SeedResult], files: Sequence[FileResult]
) -> Summary:
    """Adds what the choice of test recordings means for the figures."""
    metrics, data = summary["metrics"], summary["data"]
    for name, balanced in (("test/accuracy", False), ("test/balanced_accuracy", True)):
        tests = (folder.seed(seed).predictions() for seed in summary["seeds"])
        metrics[name]["ci95_recordings"] = weighted_interval(
            *accuracy_by_group(tests, balanced=balanced)
        )
    test, healthy = folder.seed(summary["seeds"][0]).predictions(), data.get("healthy")
    number = data["classes"].index(healthy) if healthy else None
    for name, (over, _) in file_outcomes(test.verdicts, test.labels[test.firsts], number).items():
        if name in metrics:
            groups = len(np.unique(test.group[test.firsts][over]))
            metrics[name]["ci95_recordings"] = exact_interval(metrics[name]["mean"], groups)
    headline, chance = metrics["test/balanced_accuracy"], 1 / len(data["classes"])
    by_window = exact_interval(headline["mean"], data["windows"]["test"])
    bounds = (headline["ci95"], headline.get("ci95_recordings"), by_window)
    lowest = min(found[0] for found in bounds if found)
    wrong = sorted(
        (f for f in files if f["seeds_right"] < f["seeds"]), key=lambda f: f["seeds_right"]
    )
    return {
        **summary,
        "confusion": np.sum([result["confusion"] for result in results], axis=0).tolist(),
        "tested_files": len(files),
        "wrong_files": wrong[:_MOST_WRONG_FILES],
        # A few recordings make any interval wide, which says nothing against a high score.
        "at_chance": lowest <= chance + 1e-6 and headline["mean"] < (1 + 2 * chance) / 3,
    }
