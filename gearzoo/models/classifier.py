"""The base class of every model."""

import inspect
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any, Self

import torch
from lightning import LightningModule
from lightning.pytorch.trainer.states import TrainerFn
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.utilities.distributed import gather_all_tensors

from gearzoo.errors import UserError
from gearzoo.models.acceleration import GraphedStep, bfloat16, bfloat16_works
from gearzoo.models.construction import construct
from gearzoo.models.familiarity import Familiarity
from gearzoo.models.layers.fitted import Batches, FittedLayer, inputs_of
from gearzoo.models.layers.scaling import Scaling, scaling_layer
from gearzoo.models.metrics import class_weights, classification_metrics, fit_temperature
from gearzoo.models.recipe import Recipe
from gearzoo.options import plain, with_defaults
from gearzoo.registry import MODELS, origin
from gearzoo.spec import DataSpec

CHECKPOINT_FORMAT = 1
Batch = tuple[Tensor, Tensor]


class Classifier(LightningModule):
    """Raw windows `(batch, channels, samples)` in, class scores out.

    A subclass sets `self.net`, which maps scaled windows to scores, and may set `recipe`.
    """

    recipe = Recipe()
    #: The paper that the architecture comes from.
    source = ""

    net: nn.Module
    #: The constructor's arguments, which rebuild the model from its checkpoint.
    options: dict[str, Any]
    temperature: Tensor
    fitted: Tensor

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        model = super().__new__(cls)
        given = dict(zip(inspect.signature(cls.__init__).parameters, (model, *arguments)))
        vars(model)["options"] = with_defaults(cls.__init__, given | keywords)
        del model.options["self"]
        return model

    def __init__(self, spec: DataSpec, scaling: Scaling = "training") -> None:
        super().__init__()
        self.spec = spec
        self.scale = scaling_layer(scaling, spec.channels)
        self.familiarity = Familiarity(spec.channels, spec.window)
        self.register_buffer("temperature", torch.ones(()))
        self.register_buffer("fitted", torch.zeros(()))
        #: About the training data. It travels with the checkpoint.
        self.provenance: dict[str, Any] = {}
        self._outputs: dict[str, list[tuple[Tensor, ...]]] = {"train": [], "val": [], "test": []}
        self._graph: GraphedStep | None = None
        self._replayed = False
        self._in_bfloat16: bool | None = None

    # What an architecture may override.

    def forward(self, windows: Tensor) -> Tensor:
        scores: Tensor = self.net(self.scale(self.checked(windows)))
        return scores

    def loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        """One loss per window."""
        smoothing = self.recipe.label_smoothing
        return functional.cross_entropy(scores, labels, reduction="none", label_smoothing=smoothing)

    def step(self, windows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The losses and scores of a batch, for a loss that needs more than the scores."""
        scores = self(windows).float()
        return self.loss(scores, labels), scores

    def diagnostics(self) -> dict[str, Any]:
        """Plain facts about the trained model, for the run's results."""
        return {}

    # Using a model.

    def probabilities(self, windows: Tensor) -> Tensor:
        """Calibrated class probabilities, `(batch, classes)`."""
        return self.calibrated(self(windows))

    def calibrated(self, scores: Tensor) -> Tensor:
        return (scores / self.temperature.to(scores.device)).softmax(-1)

    def checked(self, windows: Tensor) -> Tensor:
        expected = (self.spec.channels, self.spec.window)
        if windows.shape[1:] != expected:
            short = windows.ndim == 3 and windows.shape[-1] < self.spec.window
            raise UserError(
                f"{'The window is too short: this' if short else 'This'} model takes "
                f"(batch, {expected[0]}, {expected[1]}), not {tuple(windows.shape)}."
            )
        return windows

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @classmethod
    def build(cls, spec: DataSpec, **options: Any) -> Self:
        """Construct and try the model, and say so plainly if the window is too short for it."""
        return construct(MODELS.name_of(cls) or cls.__name__, partial(cls, **options), spec)

    @torch.no_grad()
    def fit_layers(self, batches: Batches) -> None:
        """Fit every `FittedLayer`, in the order of definition, on the training split's batches."""
        was_training = self.training
        self.eval()
        self.familiarity.fit(batches)
        for layer in list(self.modules()):
            if isinstance(layer, FittedLayer) and layer is not self.familiarity:
                layer.fit(inputs_of(layer, self, batches))
        self.fitted.fill_(1)
        self.train(was_training)

    def metadata(self) -> dict[str, Any]:
        """All that a checkpoint needs beside the weights, in plain values."""
        return {
            "format": CHECKPOINT_FORMAT,
            "model": MODELS.name_of(type(self)),
            "origin": origin(type(self)),
            "options": plain(self.options),
            "recipe": asdict(self.recipe),
            "spec": plain(asdict(self.spec)),
            "provenance": self.provenance,
        }

    # Lightning's hooks.

    def configure_model(self) -> None:
        # Fitting can change shapes, and weight averaging copies the model right after this hook.
        if self._trainer and self.trainer.state.fn == TrainerFn.FITTING and not self.fitted:
            data = getattr(self.trainer, "datamodule", None)
            loader = getattr(data, "fitting_loader", self.trainer.fit_loop._data_source.dataloader)
            with torch.device("cpu"):  # Lightning makes its own device the default in this hook.
                self.cpu().fit_layers(loader())

    def configure_optimizers(self) -> OptimizerLRScheduler:
        # A model that is fitted in one go still passes through the loop, to be validated.
        parameters = list(self.parameters()) or [nn.Parameter(torch.zeros((), device=self.device))]
        steps = self.trainer.estimated_stepping_batches
        return self.recipe.optimizers(parameters, int(steps) if steps < float("inf") else 0)

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        if self._in_bfloat16 is None:
            wanted = self.recipe.mixed_precision
            self._in_bfloat16 = wanted and bfloat16_works(self, self.step, *batch)
        if self._graph is None and self._can_graph():
            self._graph = GraphedStep(self, self._training_loss, *batch)
        self._replayed = bool(self._graph and self._graph.fits(batch[0]))
        loss, scores = (self._graph if self._graph and self._replayed else self._training_loss)(
            *batch
        )
        # Kept for the epoch's end: logging or reading a value here would stall every step.
        self._outputs["train"].append(
            (loss.detach().expand(len(scores)), scores.detach(), batch[1])
        )
        return loss

    def backward(self, loss: Tensor, *arguments: Any, **keywords: Any) -> None:
        if self._graph and self._replayed:
            self._graph.backward()
        elif loss.requires_grad:
            super().backward(loss, *arguments, **keywords)

    def validation_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self._evaluate("val", *batch)

    def test_step(self, batch: Batch, batch_idx: int = 0) -> None:
        self._evaluate("test", *batch)

    def predict_step(self, batch: Batch | Tensor, batch_idx: int = 0) -> Tensor:
        return self.probabilities(batch if isinstance(batch, Tensor) else batch[0])

    def on_train_epoch_end(self) -> None:
        self._summarize("train")

    def on_validation_epoch_end(self) -> None:
        self._summarize("val")

    def on_test_epoch_end(self) -> None:
        self._summarize("test")

    def teardown(self, stage: str) -> None:
        self._graph = self._in_bfloat16 = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["gearzoo"] = self.metadata()
        # `save_hyperparameters` would put the DataSpec here, which `weights_only` refuses.
        checkpoint.pop("hyper_parameters", None)

    def _training_loss(self, windows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        with bfloat16(windows.device) if self._in_bfloat16 else nullcontext():
            losses, scores = self.step(windows, labels)
        return losses.mean(), scores

    def _can_graph(self) -> bool:
        return (
            self.recipe.cuda_graph
            and self.device.type == "cuda"
            and self._trainer is not None
            and self.trainer.world_size == self.trainer.accumulate_grad_batches == 1
            and self.trainer.precision == "32-true"
        )

    def _evaluate(self, split: str, windows: Tensor, labels: Tensor) -> None:
        losses, scores = self.step(windows, labels)
        self._outputs[split].append((losses.expand(len(labels)), scores, labels))

    def _summarize(self, split: str) -> None:
        outputs, self._outputs[split] = self._outputs[split], []
        if not outputs:
            return
        columns = [torch.cat(column) for column in zip(*outputs)]
        if self.trainer.world_size > 1:
            columns = [torch.cat(gather_all_tensors(column)) for column in columns]
        losses, scores, labels = (column.cpu() for column in columns)
        if split == "val" and self.trainer.state.fn == TrainerFn.FITTING:
            self.temperature.fill_(fit_temperature(scores, labels))
        probabilities = self.calibrated(scores)
        metrics = classification_metrics(probabilities, labels, self.spec, detailed=split == "test")
        # Classes weigh alike, so that early stopping cannot gain by ignoring a small one.
        metrics["loss"] = float((losses * class_weights(labels)).sum())
        self.log_dict({f"{split}/{name}": value for name, value in metrics.items()}, batch_size=1)
