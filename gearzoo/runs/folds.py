"""A protocol's every fold, as one run each in a common folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gearzoo.config.identity import identity_of
from gearzoo.config.overrides import write_yaml
from gearzoo.config.run import RunConfig
from gearzoo.core.errors import UserError
from gearzoo.core.files import digest, write_json
from gearzoo.data.factory import open_data
from gearzoo.runs import by_file
from gearzoo.runs.claim import claim, output_folder, record_of
from gearzoo.runs.folder import RunFolder
from gearzoo.runs.records import FORMAT, FoldsSummary
from gearzoo.runs.run import Run
from gearzoo.runs.tracking import Tracker
from gearzoo.runs.wandb_content import sortable
from gearzoo.training.repeat_statistics import RepeatStatistics

_MOST_FOLDS = 100


def open_folds(config: RunConfig) -> list[str]:
    """The holdouts that a config stands for, if its protocol has folds and it names none."""
    data = open_data(config.data)
    holdouts = [] if data.holdout is not None else data.chosen_protocol.folds(data)
    if len(holdouts) > max(_MOST_FOLDS, data.folds):
        raise UserError(
            f"'{data.protocol}' has {len(holdouts)} values, and each would be a fold. Hold out a "
            "range, as in data.holdout=30..40, or use data.protocol=kfold."
        )
    return holdouts


def fold_name(value: str) -> str:
    """A folder's name that no other value has."""
    safe = re.sub(r"[^\w.]+", "-", value)[:60].strip(".-")
    return f"fold-{safe}" if safe == value else f"fold-{safe}-{digest(value)[:4]}"


class Folds:
    def __init__(self, config: RunConfig, name: str, holdouts: list[str]) -> None:
        each = [config.with_data(holdout=holdout) for holdout in holdouts]
        prints = [open_data(fold.data).describe()["fingerprint"] for fold in each]
        self._config, self._name, self._identity = config, name, identity_of(config, digest(prints))
        self.path = output_folder(config.output, Path("runs", name), "folds", self._identity)
        self.runs = [
            Run(
                replace(fold, output=str(self.path / fold_name(value))),
                f"{name}-{fold_name(value)}",
            )
            for fold, value in zip(each, holdouts)
        ]
        self.jobs = config.repeats * len(self.runs)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        reserved = ("config.yaml", "summary.json", "files.csv", "fold-*")
        by_file.check_replaceable(RunFolder(self.path).files_table)
        with claim(self.path, "folds", self._identity, reserved) as record:
            for run in self.runs:
                run.study = f"folds-{record['id'][:6]}"
            yield

    def finish(self, tracker: Tracker) -> FoldsSummary:
        folds = [run.summary for run in self.runs]
        means = [{name: found["mean"] for name, found in fold["metrics"].items()} for fold in folds]
        statistics, worst = RepeatStatistics(means if all(means) else ()), None
        if all(means):
            lowest = min(folds, key=lambda fold: fold["metrics"]["test/balanced_accuracy"]["mean"])
            worst = lowest["data"]["holdout"]
        summary: FoldsSummary = {
            "format": FORMAT,
            "name": self._name,
            "model": self._config.model.name,
            "protocol": folds[0]["data"]["protocol"],
            "folds": folds,
            "failed": {
                f"{s} of {f['data']['holdout']}": why
                for f in folds
                for s, why in f["failed"].items()
            },
            "metrics": statistics.summary(),
            "worst": worst,
            "output": str(self.path),
        }
        folder = RunFolder(self.path)
        write_yaml(folder.config_file, replace(self._config, output=str(self.path)).to_settings())
        if files := [file for run in self.runs for file in run.files]:
            by_file.write(folder.files_table, files)
        write_json(folder.summary_file, summary)
        key = [record_of(self.path, "folds")["id"], means]
        tracker.log(
            key,
            lambda: sortable(statistics.figures(mean="")),
            self.runs[0].study,
            name=f"{self._name}-folds",
            job_type="folds",
        )
        return summary
