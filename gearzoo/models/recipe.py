"""How a model is trained, unless the user says otherwise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import torch
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import nn

from gearzoo.options import Count, Fraction, NonNegative, Positive

Monitor = Literal["val/loss", "val/accuracy", "val/balanced_accuracy", "val/f1", "train/loss"]


@dataclass(frozen=True)
class Recipe:
    """A model's training defaults. Each is the config key `recipe.NAME`."""

    epochs: Count = 20
    batch_size: Count = 64
    optimizer: Literal["adam", "adamw", "sgd"] = "adamw"
    lr: Positive = 3e-3
    weight_decay: NonNegative = 0.0
    schedule: Literal["one_cycle", "cosine", "constant"] = "one_cycle"
    label_smoothing: Fraction = 0.0
    #: Training stops after `patience` epochs with no better `monitor`, and keeps the best epoch.
    monitor: Monitor = "val/loss"
    patience: Count = 8
    #: Train in bfloat16 where the hardware has it. Evaluation is always in float32.
    mixed_precision: bool = False
    #: On a GPU, replay each step as one CUDA graph. The network's shapes must not depend on data.
    cuda_graph: bool = False

    def optimizers(self, parameters: Iterable[nn.Parameter], steps: int) -> OptimizerLRScheduler:
        optimizer: torch.optim.Optimizer
        if self.optimizer == "sgd":
            optimizer = torch.optim.SGD(parameters, self.lr, 0.9, weight_decay=self.weight_decay)
        else:
            adam = torch.optim.Adam if self.optimizer == "adam" else torch.optim.AdamW
            optimizer = adam(parameters, self.lr, weight_decay=self.weight_decay, fused=True)
        if self.schedule == "constant" or steps < 4:
            return optimizer
        schedule = (
            torch.optim.lr_scheduler.OneCycleLR(optimizer, self.lr, steps)
            if self.schedule == "one_cycle"
            else torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
