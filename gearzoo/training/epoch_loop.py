"""Lightning's epoch loop, with a short cut for a fit whose single steps nobody looks at.

Lightning calls some thirty hooks a step. That is a tenth of a small network's time on a CPU.
"""

from collections.abc import Callable
from inspect import getattr_static
from typing import Any

from lightning import LightningModule, Trainer
from lightning.pytorch.loops.training_epoch_loop import _TrainingEpochLoop
from torch import nn

from gearzoo.config.run import RunConfig
from gearzoo.config.trainer import ranks
from gearzoo.models.classifier import Classifier
from gearzoo.models.optimizers import step_unhooked

_STEPS_A_POLL = 8
#: Any other `trainer.*` setting may change what a step does.
_HARMLESS_SETTINGS = {"accelerator", "devices", "max_epochs"}
_HOOKS = [name for name in dir(LightningModule) if not hasattr(nn.Module, name) and name[0] != "_"]


def has_plain_steps(config: RunConfig, model: Classifier) -> bool:
    """Whether every hook of a step would do just what `Classifier`'s does."""
    cls = type(model)
    return (
        not (config.callbacks or config.loggers or config.method)
        and set(config.trainer) <= _HARMLESS_SETTINGS
        and ranks(config.trainer) == 1
        and all(getattr_static(cls, name) is getattr_static(Classifier, name) for name in _HOOKS)
    )


class EpochLoop(_TrainingEpochLoop):
    """`poll` is called every few steps, and may raise to end the fit.

    With `plain`, only an epoch's first and last step go through Lightning. The numbers are equal.
    """

    def __init__(self, trainer: Trainer, poll: Callable[[], None], *, plain: bool) -> None:
        super().__init__(trainer, trainer.min_steps, trainer.max_steps)
        self._poll, self._plain = poll, plain and trainer.strategy.root_device.type == "cpu"

    def advance(self, data_fetcher: Any) -> None:
        done = self.batch_progress.current.completed
        if done % _STEPS_A_POLL == 0:
            self._poll()
        if self._plain and done == 1:
            self._step_directly(data_fetcher, range(1, int(self.trainer.num_training_batches) - 1))
        super().advance(data_fetcher)

    def _step_directly(self, batches: Any, numbers: range) -> None:
        trainer, steps = self.trainer, self.automatic_optimization.optim_progress.optimizer
        model, (optimizer,) = trainer.lightning_module, trainer.optimizers
        schedules = [config.scheduler for config in trainer.lr_scheduler_configs]
        weights, before = list(model.parameters()), self.global_step
        model._current_fx_name = "training_step"  # So that the model may log.
        for number in numbers:
            if trainer.should_stop or trainer.received_sigterm:
                break
            if number % _STEPS_A_POLL == 0:
                self._poll()
            loss = model.training_step(next(batches)[0], number)
            for weight in weights:
                weight.grad = None
            model.backward(loss)
            step_unhooked(optimizer)
            steps.step.increment_by(1)
            for schedule in schedules:
                schedule.step()
        model._current_fx_name, taken = None, self.global_step - before
        self._batches_that_stepped += taken
        self.scheduler_progress.increment_by(taken * len(schedules))
        for progress in (self.batch_progress, steps.zero_grad):
            progress.increment_by(taken)
