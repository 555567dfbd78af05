"""Batches from a user's own DataLoader, which nothing has checked before they reach the model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from torch import Tensor

from gearzoo.core.batch import Batch
from gearzoo.core.errors import UserError
from gearzoo.models.inputs import check_shape

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier


def accepted(model: "Classifier", given: object, *, labelled: bool = True) -> Batch:
    """The batch in the types that the model computes in."""
    if isinstance(given, Batch):
        return given
    parts: Sequence[Any] = given if isinstance(given, Sequence) else [given]
    names = ["windows", "labels", *("rpm", "orders") * (model.required_orders is not None)]
    alone = not labelled and len(parts) == 1 and model.required_orders is None
    if not (alone or len(parts) == len(names)) or not all(isinstance(p, Tensor) for p in parts):
        found = ", ".join(type(part).__name__ for part in parts)
        raise UserError(
            f"The loader yields ({found}). Make it yield the tensors ({', '.join(names)}), with "
            "each label as its class's place in spec.classes."
        )
    batch = Batch.of(parts)
    windows, labels = batch.windows, batch.labels
    if windows.ndim == 2 and model.spec.channels == 1:
        windows = windows[:, None]
    return Batch(
        check_shape(windows, model.spec).float(),
        None if labels is None else _class_numbers(labels, len(windows), model.spec.classes),
        tuple(values.float() for values in batch.kinematics),
    )


def _class_numbers(labels: Tensor, count: int, classes: Sequence[str]) -> Tensor:
    if labels.numel() != count:
        raise UserError(
            f"{count} windows come with labels of shape {tuple(labels.shape)}. Give one class "
            "number a window; for one-hot labels, that is their argmax."
        )
    numbers = labels.long()
    wrong = labels[(numbers != labels) | (numbers < 0) | (numbers >= len(classes))]
    if len(wrong):
        raise UserError(
            f"The loader yields the label {wrong[0]:g}. Number the classes {list(classes)} "
            f"from 0 to {len(classes) - 1}."
        )
    return numbers.reshape(count)


@dataclass(frozen=True)
class ForFitting:
    """A training loader's batches as the model's steps will get them."""

    model: "Classifier"
    loader: Iterable[object]

    def __iter__(self) -> Iterator[Batch]:
        for given in self.loader:
            batch = accepted(self.model, self.model.on_before_batch_transfer(given, 0))
            if not batch.windows.isfinite().all():
                raise UserError("A training window holds NaN or infinity. Leave such windows out.")
            yield batch
