"""An epoch's scores, kept until its end: logging or reading a value would stall every step."""

from collections import defaultdict
from typing import TYPE_CHECKING

from lightning.pytorch.trainer.states import TrainerFn

from gearzoo.tasks.classification import split_metrics
from gearzoo.tasks.scoring import Scored

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier


class EpochScores:
    def __init__(self) -> None:
        self._parts: dict[str, dict[int, list[Scored]]] = {}

    def add(self, split: str, scored: Scored, loader: int = 0) -> None:
        self._parts.setdefault(split, defaultdict(list))[loader].append(scored)

    def log(self, model: "Classifier", split: str) -> None:
        """Log the split's metrics: over all its loaders, and for each if there are several."""
        trainer, parts = model.trainer, self._parts.pop(split, {})
        if not parts:
            return
        loaders = {n: Scored.join(p, across_ranks=trainer.world_size > 1) for n, p in parts.items()}
        views = {"": Scored.join(list(loaders.values()))}
        if split == "val" and trainer.state.fn == TrainerFn.FITTING and not trainer.sanity_checking:
            views[""] = model.calibrate(views[""])
        if len(loaders) > 1:
            views |= {f"/dataloader_idx_{number}": scored for number, scored in loaders.items()}
        for suffix, scored in views.items():
            metrics = split_metrics(scored, model.spec, model.temperature, split)
            named = {name + suffix: value for name, value in metrics.items()}
            model.log_dict(named, batch_size=1, add_dataloader_idx=False)
