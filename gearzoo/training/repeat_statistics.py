"""The one aggregator of repeats, for runs and for a plain `lightning.Trainer`."""

from collections.abc import Iterable, Mapping

from lightning import Callback, LightningModule, Trainer

from gearzoo.core.metrics import metric_of
from gearzoo.core.statistics import Statistic, statistic


class RepeatStatistics(Callback):
    """Give the same instance to each repeat's Trainer; it keeps the metrics of every `test`.

    After each, it logs `METRIC_mean`, `METRIC_std`, `METRIC_ci95_low` and `METRIC_ci95_high` over
    the repeats so far to the Trainer's loggers.

    Args:
        repeats: The metrics of repeats that are done already.

    Example:
        >>> statistics = gearzoo.RepeatStatistics([{"test/f1": 0.5}, {"test/f1": 0.75}])
        >>> statistics.summary()["test/f1"]["mean"]
        0.625
    """

    def __init__(self, repeats: Iterable[Mapping[str, float]] = ()) -> None:
        self.repeats = [dict(metrics) for metrics in repeats]

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = trainer.callback_metrics.items()
        self.repeats.append({name: float(v) for name, v in metrics if name.startswith("test")})
        for logger in trainer.loggers:
            logger.log_metrics(self.figures(), step=trainer.global_step)

    def summary(self) -> dict[str, Statistic]:
        """Mean, sample deviation, 95 % interval and values, by metric."""
        values: dict[str, list[float]] = {}
        for metrics in self.repeats:
            for name, value in metrics.items():
                values.setdefault(name, []).append(value)
        return {
            name: statistic(found, m.lowest, m.highest)
            if (m := metric_of(name))
            else statistic(found)
            for name, found in values.items()
        }

    def figures(self, mean: str = "_mean") -> dict[str, float]:
        """The summary as one number a key. `mean` is the suffix of the means' keys."""
        figures = {}
        for name, found in self.summary().items():
            figures[name + mean] = found["mean"]
            if found["ci95"] and found["std"] is not None:
                ends = dict(zip((f"{name}_ci95_low", f"{name}_ci95_high"), found["ci95"]))
                figures |= {f"{name}_std": found["std"], **ends}
        return figures
