"""A sweep's trial: untested runs of one config, judged together on validation data."""

from dataclasses import dataclass, replace
from pathlib import Path

from gearzoo.config.run import RunConfig
from gearzoo.data.factory import open_data
from gearzoo.runs.curves import kept_so_far, mean_curve
from gearzoo.runs.folder import Epoch
from gearzoo.runs.folds import fold_name
from gearzoo.runs.job import PRUNED, Failure
from gearzoo.runs.records import Summary
from gearzoo.runs.run import Run
from gearzoo.training.repeat_statistics import RepeatStatistics


def validation_folds(config: RunConfig) -> list[str]:
    """The held-out values that a trial validates on, one a run.

    The ends of the training files say little about another machine or speed.
    """
    data = open_data(config.data)
    if data.holdout is None or data.validate_on is not None:
        return []
    return data.chosen_protocol.validation_folds(data)[: config.validation_folds]


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    runs: list[Run]

    @classmethod
    def of(
        cls, config: RunConfig, name: str, study: str, group: str, *, held_out: bool = True
    ) -> "Trial":
        """`held_out` validates on values that training leaves out, where the protocol has any."""
        values = validation_folds(config) if held_out else []
        configs = {name: config.with_data(validate_on=values[0]) if values else config}
        if len(values) > 1:
            configs = {
                f"{name}-{fold_name(value)}": replace(
                    config.with_data(validate_on=value),
                    output=str(Path(config.output or "", fold_name(value))),
                )
                for value in values
            }
        return cls(
            name,
            [
                Run(each, title, test=False, group=group, study=study)
                for title, each in configs.items()
            ],
        )

    @property
    def finished(self) -> bool:
        return all(run.finished for run in self.runs)

    @property
    def pruned(self) -> bool:
        return any(run.pruned for run in self.runs)

    @property
    def failures(self) -> list[Failure]:
        return [f for run in self.runs for f in run.failures.values() if f != PRUNED]

    @property
    def statistics(self) -> RepeatStatistics:
        return RepeatStatistics(result["metrics"] for run in self.runs for result in run.results)

    @property
    def summary(self) -> Summary:
        failed = {seed: why for run in self.runs for seed, why in run.summary["failed"].items()}
        return self.runs[0].summary | {"metrics": self.statistics.summary(), "failed": failed}

    def prune(self) -> None:
        for run in self.runs:
            if run.folder.path.exists():
                run.folder.stop_file.touch()
            run.abandoned = True

    def curve(self, *, of_all_seeds: bool = False) -> list[Epoch]:
        """Each epoch's mean over the seeds that have begun, as far as all of them have come.

        Validation figures are those of the epoch that each seed would keep, so the curve ends at
        the trial's result. W&B's server goes by a curve's best value, and gets it `of_all_seeds`.
        """
        folders = [r.folder.seed(seed) for r in self.runs for seed in r.config.seeds]
        begun = [folder for folder in folders if folder.path.exists()]
        if self.failures or (of_all_seeds and len(begun) < len(folders)):
            return []
        done = [folder.is_trained for folder in begun]
        histories = [kept_so_far(f.history(), self.runs[0].config.recipe.monitor) for f in begun]
        running = [len(history) for history, ended in zip(histories, done) if not ended]
        return mean_curve(histories, min(running, default=max(map(len, histories), default=0)))
