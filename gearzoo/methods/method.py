"""The base class of every method."""

from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any, ClassVar, cast

import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

from gearzoo.config.schema import build
from gearzoo.core.batch import Batch
from gearzoo.core.errors import UserError
from gearzoo.core.registry import METHODS, origin
from gearzoo.data.module import VibrationData
from gearzoo.models.classifier import Classifier
from gearzoo.models.detector import Detector
from gearzoo.models.heads import features_into, heads_of
from gearzoo.models.precision import training_precision


class Method(Callback):
    """A way to train a model: a loss on its features, a stage after its fit, or both.

    It is a Lightning callback. With a plain Trainer, list it after `gearzoo.EarlyStopping`.
    Its constructor's typed arguments are its `method.*` keys.

    Example:
        >>> class MeanMatching(gearzoo.Method):
        ...     def loss(self, features, domains, progress):
        ...         return sum(
        ...             (f[domains == 0].mean(0) - f[domains > 0].mean(0)).square().mean()
        ...             for f in features
        ...         )
    """

    #: Whether, with no unlabelled recordings, it can work across the training conditions.
    works_across_conditions: ClassVar[bool] = False
    #: What `build` returned. It trains beside the model, and stays out of the model's checkpoint.
    network: nn.Module

    # What a method may override.

    def build(self, sizes: list[int], domains: int) -> nn.Module:
        """Its own layers, given the size of each head's features."""
        return nn.Identity()

    def loss(self, features: list[Tensor], domains: Tensor, progress: float) -> Tensor:
        """What is added to the model's loss, as `progress` goes from 0 to 1.

        `features` has each head's input, `(batch, size)`. `domains` is 0 for labelled windows and 1
        for unlabelled ones, or without those, the number of each window's training condition.
        """
        raise NotImplementedError

    def adapt(self, model: Classifier, data: VibrationData) -> str | None:
        """Change the trained model, given `data.unlabelled_loader()`. May return a remark."""
        return None

    # The machinery.

    def check(self, model: Classifier, data: VibrationData) -> None:
        """Refuse, before any work, what this method cannot be used on."""
        name = METHODS.name_of(type(self)) or type(self).__name__
        if isinstance(model, Detector) or not model.parameter_count:
            raise UserError(f"method={name} needs a neural classifier, such as model=gearnet.")
        if self._has_loss and not heads_of(model):
            raise UserError(f"method={name} needs a model whose last layer is a module of its own.")
        across = self.works_across_conditions and data.domains.max() > 0
        if not (len(data.unlabelled_windows) or across):
            other = ", or several training conditions" if self.works_across_conditions else ""
            raise UserError(
                f"method={name} needs unlabelled recordings{other}. Give data.unlabelled=DIR, "
                "manifest rows with no label, or data.adapt=true under a held-out condition."
            )

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        data = getattr(trainer, "datamodule", None)
        if stage != "fit":
            return
        if not isinstance(data, VibrationData) or trainer.world_size > 1:
            raise UserError("A method needs a gearzoo DataModule, and trainer.devices=1.")
        self._model, self._data = cast(Classifier, pl_module), data
        self.check(self._model, data)
        self._optimizer: torch.optim.Optimizer | None = None
        self._stored: dict[str, Any] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not self._has_loss:
            return
        model, data = self._model, self._data
        self._heads, self._steps = heads_of(model), trainer.estimated_stepping_batches
        trial = next(iter(data.fitting_loader())).to(model.device)
        self._precision = training_precision(model, *trial.tensors)
        with torch.no_grad(), model.unlogged(), features_into(self._heads) as features:
            if not model.eval().step(*trial.tensors)[0].ndim:
                raise UserError("A method needs the model's loss by window: use reduction='none'.")
        model.train()
        domains = 2 if len(data.unlabelled_windows) else int(data.domains.max()) + 1
        self.network = self.build([f.shape[1] for f in features], domains).to(model.device)
        if weights := list(self.network.parameters()):
            self._optimizer = torch.optim.Adam(weights, 1e-3)
        if self._stored and self._optimizer:
            self.network.load_state_dict(self._stored["network"])
            self._optimizer.load_state_dict(self._stored["optimizer"])
        model.objective, self._asked = self._objective, False

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._unlabelled = self._endless()  # Afresh, so that a resumed fit draws the same windows.

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, *_: Any, **__: Any
    ) -> None:
        if self._has_loss and not self._asked:
            raise UserError(
                "The model's own training_step leaves the method's loss out. Return "
                "super().training_step(batch) there, or override `step` in its place."
            )

    def on_before_optimizer_step(
        self, trainer: Trainer, pl_module: LightningModule, optimizer: torch.optim.Optimizer
    ) -> None:
        if self._optimizer:
            self._optimizer.step()
            self._optimizer.zero_grad()

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        model, data = self._model, self._data
        model.objective = None
        data.serve(model.spec, model.required_orders, model.recipe.batch_size)
        with torch.random.fork_rng([]), model.unlogged():
            torch.manual_seed(model.provenance.get("seed", 0))
            remark = self.adapt(model.to(trainer.strategy.root_device), data)
        model.provenance = data.provenance(model.provenance, unlabelled=True)
        if remark:
            model.provenance["remark"] = remark

    def state_dict(self) -> dict[str, Any]:
        if not self._optimizer:
            return {}
        return {"network": self.network.state_dict(), "optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._stored = state_dict

    @property
    def _has_loss(self) -> bool:
        return type(self).loss is not Method.loss

    def _endless(self) -> Iterator[Batch]:
        yield from chain.from_iterable(repeat(self._data.unlabelled_loader()))

    def _objective(self, batch: Batch) -> tuple[Tensor, Tensor]:
        model, labelled, self._asked = self._model, len(batch.windows), True
        tensors, domains = batch.tensors, batch.domain
        if len(self._data.unlabelled_windows):
            more = next(self._unlabelled).to(model.device)
            tensors = tuple(map(torch.cat, zip(tensors, more.tensors)))
            domains = (torch.arange(len(tensors[0]), device=model.device) >= labelled).long()
        assert domains is not None
        with self._precision(), features_into(self._heads) as features:
            losses, scores = model.step(*tensors)
        progress = min(1.0, model.global_step / self._steps)
        return losses[:labelled].mean() + self.loss(features, domains, progress), scores[:labelled]


def create_method(name: str, **options: object) -> Method:
    """Build a registered method, to give to a plain Trainer as a callback.

    Args:
        name: One of those that `gearzoo list methods` shows.
        options: Its `method.*` keys.

    Example:
        >>> trainer = lightning.Trainer(callbacks=[gearzoo.create_method("coral", weight=0.5)])
    """
    cls = METHODS.get(name)
    if not issubclass(cls, Method):
        raise UserError(f"The method '{name}' ({origin(cls)}) must subclass gearzoo.Method.")
    return build(cls, options, "method.")
