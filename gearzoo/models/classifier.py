"""The base class of every model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from lightning import Callback, LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import plain
from gearzoo.core.batch import AnyBatch, Batch
from gearzoo.core.charts import Chart, Diagnostics
from gearzoo.core.errors import UserError
from gearzoo.core.memory import keep_some_freed_memory
from gearzoo.core.provenance import Provenance
from gearzoo.core.spec import DataSpec
from gearzoo.models import checkpoint as checkpoints
from gearzoo.models.familiarity import Familiarity
from gearzoo.models.inputs import check_shape, windows_of
from gearzoo.models.layers.fitted import Batches, fit_layers
from gearzoo.models.layers.scaling import Scaling, scaling_layer
from gearzoo.models.novelty import Novelty
from gearzoo.models.optimizers import optimizers_for
from gearzoo.models.own_loaders import accepted
from gearzoo.models.preparation import Preparation
from gearzoo.models.step import TrainingStep
from gearzoo.tasks.calibration import calibrated, fit_temperature
from gearzoo.tasks.epochs import EpochScores
from gearzoo.tasks.scoring import Scored, score_batch


class Classifier(LightningModule):
    """Raw windows `(batch, channels, samples)` in, class scores out.

    A subclass sets `self.net`, which maps scaled windows to scores, and may set `recipe`.

    Args:
        spec: The shape and the classes of the data.
        scaling: How windows are scaled before `net`: `training`, `level`, `minmax` or `none`.

    Example:
        >>> class Linear(gearzoo.Classifier):
        ...     def __init__(self, spec):
        ...         super().__init__(spec)
        ...         size = spec.channels * spec.window
        ...         self.net = nn.Sequential(nn.Flatten(), nn.Linear(size, spec.num_classes))
    """

    recipe = Recipe()
    #: The paper that the architecture comes from.
    source = ""
    #: The window that it does best with, for runs that set no `data.window`.
    window_seconds: float | None = None
    #: A model that sets this, to the orders that it cannot do without, gets `rpm` and `orders`
    #: after the windows wherever it gets windows.
    required_orders: tuple[str, ...] | None = None

    net: nn.Module
    #: The constructor's arguments, which rebuild the model from its checkpoint.
    options: dict[str, object]
    temperature: Tensor
    fitted: Tensor
    _logging = True

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        model = super().__new__(cls)
        vars(model)["options"] = checkpoints.options_given(cls, arguments, keywords)
        return model

    def __init__(self, spec: DataSpec, scaling: Scaling = "training") -> None:
        super().__init__()
        keep_some_freed_memory()
        self.save_hyperparameters(plain(self.options))
        self.spec = spec
        self.scale = scaling_layer(scaling, spec.channels)
        self.familiarity = Familiarity(spec.channels, spec.window)
        self.novelty = Novelty(spec.channels, spec.window)
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("fitted", torch.zeros(()))
        self.provenance = Provenance()
        #: A method's loss and scores for a training batch, in place of the model's own.
        self.objective: Callable[[Batch], tuple[Tensor, Tensor]] | None = None
        self._epoch = EpochScores()
        self._step: TrainingStep | None = None

    # What an architecture may override.

    def forward(self, windows: Tensor) -> Tensor:
        if not hasattr(self, "net"):
            raise UserError("The model has no network. Set self.net, or override forward.")
        scores: Tensor = self.net(self.scale(self.checked(windows)))
        return scores

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        """One loss per window."""
        smoothing = self.recipe.label_smoothing
        return functional.cross_entropy(scores, labels, reduction="none", label_smoothing=smoothing)

    def step(self, windows: Tensor, labels: Tensor, *kinematics: Tensor) -> tuple[Tensor, Tensor]:
        """The losses and scores of a batch, for a loss that needs more than the scores."""
        scores = self(windows, *kinematics).float()
        return self.loss(scores, labels), scores

    def strangeness(self, windows: Tensor, *kinematics: Tensor) -> Tensor:
        """Each window's distance from what the model knows. Above 1, it is unfamiliar."""
        distances: Tensor = self.familiarity(windows)
        return distances

    def check_speeds(self, slowest_rpm: float) -> None:
        """A model that takes kinematics may refuse a dataset here, before a run begins."""

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return optimizers_for(self.recipe, self.parameters(), self.trainer)

    def diagnostics(self) -> Diagnostics:
        """Plain facts about the trained model, for the run's results."""
        return {}

    @staticmethod
    def charts(diagnostics: Diagnostics) -> list[Chart]:
        """What the report draws of those facts."""
        return []

    # Using a model.

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        # A layer that works in place must not change the caller's windows, which the check for
        # unfamiliar input reads next. The usual scaling makes a copy anyway.
        if type(self).forward is not Classifier.forward or isinstance(self.scale, nn.Identity):
            inputs = tuple(
                given.clone() if isinstance(given, Tensor) else given for given in inputs
            )
        return super().__call__(*inputs, **named)

    def probabilities(self, signals: Tensor | ArrayLike, *kinematics: Tensor | ArrayLike) -> Tensor:
        """Calibrated class probabilities, `(batch, classes)`, of `(batch, channels, samples)`.

        A signal longer than the window gets its windows' mean. `gearzoo.predict` adds the check
        for unfamiliar input.
        """
        with torch.set_grad_enabled(torch.is_grad_enabled() and isinstance(signals, Tensor)):
            parts = [
                calibrated(self(*inputs), self.temperature)
                for inputs in windows_of(signals, kinematics, self.spec, self.device)
            ]
            return torch.stack(parts).mean(0)

    def judge(
        self, scores: Tensor, windows: Tensor, kinematics: tuple[Tensor, ...], rpm: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Each window's strangeness by every check, and the score that users are shown."""
        strangeness = self.strangeness(windows, *kinematics)
        if self.novelty.active:
            strangeness = strangeness.maximum(self.novelty(windows, rpm))
        return strangeness, strangeness

    def calibrate(self, validation: Scored) -> Scored:
        """Fit the confidence, and return the validation scores as they are afterwards."""
        self.temperature.fill_(fit_temperature(validation.scores, validation.labelled()[0]))
        return validation

    def checked(self, windows: Tensor) -> Tensor:
        return check_shape(windows, self.spec)

    def trial_kinematics(self, count: int) -> tuple[Tensor, ...]:
        """A made-up speed and orders for that many made-up windows, if the model takes them."""
        if self.required_orders is None:
            return ()
        orders = torch.linspace(3.1, 5.4, len(self.spec.orders), device=self.device)
        return torch.full((count,), 1500.0, device=self.device), orders.repeat(count, 1)

    def fit_layers(self, batches: Batches) -> None:
        """Fit every `FittedLayer` on the training split's batches."""
        models = [part for part in self.modules() if isinstance(part, Classifier)]  # Backbones too.
        built_in = [layer for m in models for layer in (m.scale, m.familiarity, m.novelty)]
        fit_layers(self, batches, (self.familiarity, self.novelty), optional=built_in)
        self.fitted.fill_(1)

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @contextmanager
    def unlogged(self) -> Iterator[None]:
        """For running `step` outside an epoch, where Lightning would refuse its `self.log`."""
        before, self._logging = self._logging, False
        try:
            yield
        finally:
            self._logging = before

    # Lightning's hooks.

    def log(self, *arguments: Any, **keywords: Any) -> None:
        if self._logging:
            super().log(*arguments, **keywords)

    def configure_callbacks(self) -> list[Callback]:
        return [Preparation()]

    def setup(self, stage: str) -> None:
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        if not any(isinstance(callback, Preparation) for callback in callbacks):
            raise UserError(
                "The model's configure_callbacks drops the callback that prepares it for the "
                "data. Return [*super().configure_callbacks(), YOURS]."
            )

    def training_step(self, batch: AnyBatch, batch_idx: int = 0) -> Tensor:
        batch = accepted(self, batch)
        if self.objective:
            loss, scores = self.objective(batch)
        else:
            if not self._step:
                self._step = TrainingStep(self, *batch.tensors)
            loss, scores = self._step(*batch.tensors)
        self._epoch.add(
            "train", Scored(scores.detach(), batch.labels, loss.detach().expand(len(scores)))
        )
        return loss

    def backward(self, loss: Tensor, *arguments: Any, **keywords: Any) -> None:
        if not (self._step and self._step.restore_gradients()) and loss.requires_grad:
            super().backward(loss, *arguments, **keywords)

    def validation_step(self, batch: AnyBatch, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        scored = score_batch(self, accepted(self, batch), thorough=False)
        self._epoch.add("val", scored, dataloader_idx)

    def test_step(self, batch: AnyBatch, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        self._epoch.add("test", score_batch(self, accepted(self, batch)), dataloader_idx)

    def predict_step(self, batch: AnyBatch, batch_idx: int = 0, dataloader_idx: int = 0) -> Tensor:
        batch = accepted(self, batch, labelled=False)
        with self.unlogged():
            return calibrated(score_batch(self, batch, thorough=False).scores, self.temperature)

    def on_train_epoch_end(self) -> None:
        self._epoch.log(self, "train")

    def on_validation_epoch_end(self) -> None:
        self._epoch.log(self, "val")

    def on_test_epoch_end(self) -> None:
        self._epoch.log(self, "test")

    def teardown(self, stage: str) -> None:
        self._step, self._epoch = None, EpochScores()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(checkpoints.description(self))

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: torch.device | str = "cpu", **options: Any
    ) -> Self:
        return checkpoints.load_as(cls, checkpoint_path, options).to(map_location)
