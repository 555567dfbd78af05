"""The one loop that scores windows, for validation, test, `evaluate` and `predict`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torchmetrics.utilities.distributed import gather_all_tensors

from gearzoo.core.batch import AnyBatch, Batch

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier


@dataclass(frozen=True)
class Scored:
    """One row per window. What was not asked for is None."""

    scores: Tensor
    labels: Tensor | None = None
    losses: Tensor | None = None
    #: The distance from the training data. Above 1, a window is unfamiliar.
    strangeness: Tensor | None = None
    #: What users are shown: a detector's score, or else the strangeness.
    score: Tensor | None = None
    #: The probability of each component fault, from a model that names them.
    components: Tensor | None = None

    @staticmethod
    def join(parts: Sequence["Scored"], *, across_ranks: bool = False) -> "Scored":
        """All the parts' rows, on the CPU."""
        joined = {}
        for field in fields(Scored):
            if getattr(parts[0], field.name) is not None:
                column = torch.cat([getattr(part, field.name) for part in parts])
                column = torch.cat(gather_all_tensors(column)) if across_ranks else column
                joined[field.name] = column.cpu()
        return Scored(**joined)

    def labelled(self) -> tuple[Tensor, Tensor]:
        assert self.labels is not None
        assert self.losses is not None
        return self.labels, self.losses

    @property
    def unfamiliar(self) -> Tensor:
        assert self.strangeness is not None
        return ~((self.strangeness <= 1) & self.scores.isfinite().all(1))


@torch.no_grad()
def score_batch(model: "Classifier", given: AnyBatch, *, thorough: bool = True) -> Scored:
    """`thorough` adds the check for unfamiliar input, which an epoch's validation does without."""
    batch = Batch.of(given).to(model.device)
    windows, kinematics = batch.windows, batch.kinematics
    losses = components = None
    if batch.labels is not None:
        losses, scores = model.step(*batch.tensors)
        losses = losses.float().expand(len(windows))
    else:
        scores = model(windows, *kinematics)
        by_component = getattr(model, "component_probabilities", None)
        components = by_component(windows) if by_component else None
    scores = scores.float()
    strangeness, shown = (
        model.judge(scores, windows, kinematics, batch.rpm) if thorough else (None, None)
    )
    return Scored(scores, batch.labels, losses, strangeness, shown, components)


def score(model: "Classifier", batches: Iterable[AnyBatch]) -> Scored:
    with model.eval().unlogged():
        return Scored.join([score_batch(model, batch) for batch in batches])
