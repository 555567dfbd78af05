"""How a model is trained, unless the user says otherwise."""

from dataclasses import dataclass
from typing import Literal

from gearzoo.config.schema import Count, Fraction, NonNegative, Positive

Monitor = Literal[
    "val/loss", "val/nll", "val/accuracy", "val/balanced_accuracy", "val/f1", "train/loss"
]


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
