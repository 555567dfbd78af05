"""The callback that introduces a model and its data, so that neither need know the other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast, runtime_checkable

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import StochasticWeightAveraging, WeightAveraging

from gearzoo.config.trainer import check_precision
from gearzoo.core.provenance import Provenance
from gearzoo.core.spec import DataSpec
from gearzoo.models.inputs import check_same_input
from gearzoo.models.layers.fitted import Batches
from gearzoo.models.own_loaders import ForFitting
from gearzoo.models.soundness import check_sound

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier


@runtime_checkable
class Serving(Protocol):
    """What a `VibrationData` offers beyond Lightning's loaders."""

    @property
    def spec(self) -> DataSpec: ...
    def serve(
        self,
        spec: DataSpec | None = None,
        orders: Sequence[str] | None = None,
        batch_size: int = 64,
    ) -> object: ...
    def fitting_loader(self) -> Batches: ...
    def validation_sample(self) -> Batches: ...
    def provenance(self, earlier: Provenance) -> Provenance: ...


class Preparation(Callback):
    """Matches the classes by name, and before a fit, fits the model's fitted layers anew."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        model, data = cast("Classifier", pl_module), _served_data(trainer)
        check_precision(trainer.precision)
        if data:
            check_same_input(model.spec, data.spec)
            data.serve(model.spec, model.required_orders, model.recipe.batch_size)
        if stage != "fit":
            return
        check_sound(model)
        if not model.training:  # As a loaded model is. Lightning keeps the mode that it finds.
            model.train()
        if data:
            model.provenance = data.provenance(model.provenance)
        else:
            trainer.fit_loop.setup_data()
        model.cpu().fit_layers(
            data.fitting_loader()
            if data
            else ForFitting(model, cast(Batches, trainer.train_dataloader))
        )
        if data:
            model.novelty.admit(data.validation_sample())
        # These have copied the model already, and fitting may have changed its shapes.
        for callback in trainer.callbacks[: trainer.callbacks.index(self)]:  # type: ignore[attr-defined]
            if isinstance(callback, WeightAveraging | StochasticWeightAveraging):
                callback.setup(trainer, model, stage)

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if data := _served_data(trainer):
            data.serve()


def _served_data(trainer: Trainer) -> Serving | None:
    data = getattr(trainer, "datamodule", None)
    return data if isinstance(data, Serving) else None
