"""Early stopping that also works with a plain `lightning.Trainer`."""

import math
from collections.abc import Collection
from functools import cached_property
from typing import Any, Literal

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import WeightAveraging
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor

from gearzoo.core.errors import UserError, unknown
from gearzoo.core.metrics import metric_of

Weights = dict[str, Tensor]
_LOGGED_BY = {
    "train": "training_step or on_train_epoch_end",
    "val": "validation_step or on_validation_epoch_end",
}


class EarlyStopping(Callback):
    """Stops after `patience` checks with no gain, and leaves the model with its best weights.

    Those are the weights that were validated: under weight averaging, the average. They are part
    of the callback's state, so one checkpoint resumes everything. Unlike Lightning's, it keeps its
    own patience on resume, a run that had stopped stays stopped, and each fit starts afresh.

    Args:
        monitor: The logged metric to go by.
        patience: How many checks may pass with no gain.
        min_delta: The smallest change that counts as a gain.
        mode: `min` or `max`, for a metric of your own.

    Example:
        >>> trainer = lightning.Trainer(callbacks=[gearzoo.EarlyStopping("val/nll", patience=4)])
    """

    wait_count: int
    best_score: Tensor
    best_epoch: int | None
    _best_weights: Weights
    _validated: Weights | None

    def __init__(
        self,
        monitor: str = "val/loss",
        patience: int = 8,
        min_delta: float = 0.0,
        mode: Literal["min", "max"] | None = None,
    ) -> None:
        if not (mode or (metric := metric_of(monitor))):
            raise UserError(f"'{monitor}' is no metric of gearzoo's. Add mode='min' or 'max'.")
        self.monitor, self.patience, self.min_delta = monitor, patience, abs(min_delta)
        self.mode = mode or ("min" if metric and metric.lower_is_better else "max")
        self._forget()

    @cached_property  # Lightning asks at every hook of every step.
    def state_key(self) -> str:
        return f"EarlyStopping{ {'monitor': self.monitor, 'mode': self.mode}!r}"

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit":
            self._forget()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop = trainer.should_stop or self.wait_count >= self.patience

    def on_validation_batch_start(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        fitting = trainer.state.fn == TrainerFn.FITTING and not trainer.sanity_checking
        if fitting and batch_idx == dataloader_idx == 0:
            self._validated = _copy(pl_module)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        validated, self._validated = self._validated, None
        if validated is None and not self.monitor.startswith("train"):
            return
        if self.monitor not in trainer.callback_metrics:
            raise _not_logged(self.monitor, trainer.callback_metrics)
        score = trainer.callback_metrics[self.monitor].cpu()
        gain = self.best_score - score if self.mode == "min" else score - self.best_score
        self.wait_count = 0 if gain > self.min_delta else self.wait_count + 1
        if gain > self.min_delta:
            self.best_score, self.best_epoch = score.clone(), trainer.current_epoch
            self._best_weights = _to_keep(validated, trainer, pl_module)
        stop = self.wait_count >= self.patience or not score.isfinite()
        trainer.should_stop |= trainer.strategy.reduce_boolean_decision(stop, all=False)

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
        self.wait_count, self.best_score = state_dict["wait_count"], state_dict["best_score"].cpu()
        self.best_epoch, self._best_weights = state_dict["best_epoch"], state_dict["best_weights"]

    def _forget(self) -> None:
        self.wait_count, self.best_score = (
            0,
            torch.tensor(math.inf if self.mode == "min" else -math.inf),
        )
        self.best_epoch, self._best_weights, self._validated = None, {}, None


def _not_logged(monitor: str, logged: Collection[str]) -> UserError:
    error, split = unknown("monitored metric", monitor, logged), monitor.partition("/")[0]
    if split not in _LOGGED_BY or f"{split}/loss" in logged:
        return error
    return UserError(f"{error} If the model overrides {_LOGGED_BY[split]}, call super()'s there.")


def _copy(model: LightningModule) -> Weights:
    return {name: tensor.clone() for name, tensor in model.state_dict().items()}


def _to_keep(validated: Weights | None, trainer: Trainer, model: LightningModule) -> Weights:
    if validated is None:  # An average that was never validated is left to its own callback.
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        return {} if any(isinstance(c, WeightAveraging) for c in callbacks) else _copy(model)
    # Validation itself calibrates, after the copy was made.
    return validated | {
        name: t.clone() for name, t in model.named_buffers() if name in ("temperature", "bounds")
    }
