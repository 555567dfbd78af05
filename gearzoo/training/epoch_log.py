"""The callback that makes a fit resumable and visible from outside."""

import math
import random
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from gearzoo.core.files import write_json, writing

#: Short epochs are not worth a checkpoint each. The time between two is as many times the cost
#: of one, within these limits in seconds, and a kill loses that and an epoch.
_TIMES_THE_COST, _CHECKPOINT_SECONDS = 400, (1.0, 20.0)


#: One epoch's metrics.
Epoch = dict[str, float]


def reseed(*entropy: int) -> None:
    (state,) = np.random.SeedSequence(entropy).generate_state(1)
    random.seed(int(state))
    np.random.seed(state)
    torch.manual_seed(int(state))


class EpochLog(Checkpoint):
    """After each epoch: refuse NaN, then write the resume checkpoint and the history."""

    def __init__(self, last: Path, history_file: Path, seed: int) -> None:
        self._last, self._history_file, self._seed = last, history_file, seed
        self.history: list[Epoch] = []
        #: The time that the epochs before a resume took.
        self.earlier_seconds = 0.0
        self._epoch_start = time.perf_counter()
        self._due_at = -math.inf

    @property
    def state_key(self) -> str:
        return "Recorder"  # As stored resume checkpoints name it.

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # An epoch's randomness depends on nothing before it, so a resumed fit gives equal numbers.
        reseed(self._seed, trainer.current_epoch + 1)
        self._epoch_start = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        row = {name: float(value) for name, value in trainer.callback_metrics.items()}
        epoch = trainer.current_epoch + 1
        for name in ("train/loss", "val/loss"):
            if not math.isfinite(row.get(name, 0)):
                raise FloatingPointError(f"{name} turned NaN in epoch {epoch}; lower recipe.lr")
        now = time.perf_counter()
        rate = trainer.optimizers[0].param_groups[0]["lr"]
        self.history.append({"epoch": epoch, **row, "lr": rate, "seconds": now - self._epoch_start})
        steps_used = 0 < trainer.max_steps <= trainer.global_step
        finished = trainer.should_stop or steps_used or epoch == trainer.max_epochs
        due = trainer.strategy.broadcast(now > self._due_at)
        if due and not finished:
            partial = self._last.with_name(".last.partial.ckpt")
            with writing(self._last):
                trainer.save_checkpoint(partial, weights_only=False)
                if trainer.is_global_zero:
                    partial.replace(self._last)
            pause = _TIMES_THE_COST * (time.perf_counter() - now)
            self._due_at = now + float(np.clip(pause, *_CHECKPOINT_SECONDS))
        if trainer.is_global_zero:
            write_json(self._history_file, self.history)

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history = state_dict["history"]
        self.earlier_seconds = sum(row["seconds"] for row in self.history)
