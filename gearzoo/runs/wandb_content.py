"""What W&B is shown of a run: a few sortable columns, and tables for the rest."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from gearzoo.config.schema import REQUIRED, options_of
from gearzoo.core.registry import DATA
from gearzoo.core.tables import Row, Rows, columns_of
from gearzoo.runs import by_file
from gearzoo.runs.records import SeedResult
from gearzoo.runs.results import versions
from gearzoo.runs.run import Run
from gearzoo.training.repeat_statistics import RepeatStatistics

_FACTS = ("best_epoch", "epochs", "train_seconds", "parameters", "optimizer")


def config_of(run: Run, seed: int | None) -> dict[str, object]:
    return run.config.to_settings() | {
        "protocol": run.data["protocol"],
        "data_fingerprint": run.data["fingerprint"],
        "dataset": run.data,
        "versions": _versions(run, seed),
        "git_commit": git_commit(),
        "study": run.study,
        **({} if seed is None else {"seed": seed}),
    }


@cache
def git_commit() -> str | None:
    """Of the repository that the command runs in."""
    try:
        done = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def sortable(metrics: Mapping[str, float]) -> dict[str, float]:
    """Without the figures by class, whose keys hold users' text."""
    return {name: value for name, value in metrics.items() if name.count("/") < 2}


def facts(result: SeedResult) -> dict[str, object]:
    return {key: value for key, value in result.items() if key in _FACTS}


def overall(results: Sequence[SeedResult]) -> dict[str, float]:
    return RepeatStatistics(sortable(result["metrics"]) for result in results).figures(mean="")


def sizes(run: Run) -> dict[str, object]:
    found = {key: value for key, value in run.summary.items() if key in _FACTS}
    return found | {"optimizer": run.results[0].get("optimizer")} if run.results else {}


def tables(run: Run) -> dict[str, Any]:
    media = {
        "per_seed": table([{"seed": r["seed"], **facts(r), **r["metrics"]} for r in run.results])
    }
    if run.test:
        media["confusion_matrix"] = _confusion_chart(run.data["classes"], run.summary["confusion"])
        media["files"] = table([by_file.flat(result) for result in run.files])
        rows: list[Row] = [
            {"metric": name.split("/")[1], "class": name.split("/", 2)[2]}
            | {"mean": found["mean"], "std": found["std"]}
            for name, found in run.summary["metrics"].items()
            if name.startswith("test/") and name.count("/") > 1
        ]
        media["per_class"] = table(rows)
    return media


def artifact(run: Run) -> Any:
    """Every run of one model on one dataset gives a version of the same artifact."""
    import wandb

    data = run.config.data
    root = options_of(DATA.get(data.name)).get("root")
    # A dataset that has no files of its own is whatever lies at its root.
    own = Path(str(data.options["root"])).stem if root and root.default is REQUIRED else None
    words = filter(None, (run.config.model.name, data.name, data.options.get("dataset") or own))
    seed = run.summary["best_seed"]
    metadata = {
        "metrics": sortable(run.folder.seed(seed).result()["metrics"]),
        "seed": seed,
        "data_fingerprint": run.data["fingerprint"],
        **{
            k: v
            for k, v in run.data.items()
            if k in ("classes", "sample_rate", "window", "simulated")
        },
    }
    name = re.sub(r"[^\w.-]+", "-", "-".join(map(str, words)), flags=re.ASCII)[:128]
    found = wandb.Artifact(name, type="model", metadata=metadata)
    found.add_file(str(run.folder.model))
    return found


def table(rows: Rows) -> Any:
    import wandb

    columns = columns_of(rows)
    data = [[row.get(column) for column in columns] for row in rows]
    return wandb.Table(columns=list(columns), data=data, allow_mixed_types=True)


def _confusion_chart(classes: list[str], counts: list[list[int]]) -> Any:
    import wandb

    rows = [
        {"Actual": actual, "Predicted": predicted, "nPredictions": count}
        for actual, row in zip(classes, counts)
        for predicted, count in zip(classes, row)
    ]
    fields = {column: column for column in rows[0]}
    return wandb.plot_table("wandb/confusion_matrix/v1", table(rows), fields, {"title": "Test"})


def _versions(run: Run, seed: int | None) -> dict[str, str]:
    if seed is None:
        return run.summary["versions"] if run.finished else versions()
    folder = run.folder.seed(seed)
    return folder.result().get("versions", {}) if folder.is_trained else versions()
