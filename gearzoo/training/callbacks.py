"""Callbacks that also work with a plain `lightning.Trainer`."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch import callbacks
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor

from gearzoo.training.statistics import Statistic, summarize


def is_better_lower(metric: str) -> bool:
    return metric.endswith(("loss", "error"))


class EarlyStopping(callbacks.EarlyStopping):
    """Stops after `patience` checks with no gain, and leaves the model with its best weights.

    The best weights are part of the callback's state, so one checkpoint resumes everything. Unlike
    Lightning's, it keeps its own patience on resume, and a run that had stopped stays stopped.
    """

    def __init__(
        self,
        monitor: str = "val/loss",
        patience: int = 8,
        min_delta: float = 0.0,
        mode: str | None = None,
    ) -> None:
        mode = mode or ("min" if is_better_lower(monitor) else "max")
        super().__init__(monitor, min_delta, patience, mode=mode)
        self.best_epoch: int | None = None
        self._best_weights: dict[str, Tensor] = {}
        self._validated = False

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop = trainer.should_stop or self.wait_count >= self.patience

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validated = trainer.state.fn == TrainerFn.FITTING and not trainer.sanity_checking

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._validated and not self.monitor.startswith("train"):
            return
        self._validated, before = False, float(self.best_score)
        self._run_early_stopping_check(trainer)
        if float(self.best_score) != before:
            self.best_epoch = trainer.current_epoch
            self._best_weights = {k: v.clone() for k, v in pl_module.state_dict().items()}

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._best_weights:
            pl_module.load_state_dict(self._best_weights)

    def state_dict(self) -> dict[str, Any]:
        return {
            "wait_count": self.wait_count,
            "best_score": self.best_score,
            "best_epoch": self.best_epoch,
            "best_weights": self._best_weights,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.wait_count, self.best_score = state_dict["wait_count"], state_dict["best_score"]
        self.best_epoch, self._best_weights = state_dict["best_epoch"], state_dict["best_weights"]


class RepeatStatistics(Callback):
    """Give the same instance to each repeat's Trainer; it keeps the metrics of every `test`."""

    def __init__(self) -> None:
        self.repeats: list[dict[str, float]] = []

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        metrics = trainer.callback_metrics.items()
        self.repeats.append({name: float(v) for name, v in metrics if name.startswith("test")})

    def summary(self) -> dict[str, Statistic]:
        """Mean, sample deviation, 95 % interval and values, by metric."""
        return summarize(self.repeats)
