"""How a model is trained, unless the user says otherwise."""

from dataclasses import dataclass
from typing import Annotated, Literal

from gearzoo.config.schema import Added, Count, Fraction, NonNegative, Positive, Share

Monitor = Literal[
    "val/loss", "val/nll", "val/accuracy", "val/balanced_accuracy", "val/f1", "train/loss"
]


@dataclass(frozen=True)
class Recipe:
    """A model's training defaults. Each is the config key `recipe.NAME`.

    Args:
        epochs: The most passes over the training windows.
        batch_size: The windows in a step.
        optimizer: `adam`, `adamw`, `muon` or `sgd`. `muon` needs fewer and longer steps.
        lr: The highest learning rate.
        weight_decay: The optimizer's.
        schedule: `one_cycle`, `cosine` or `constant`.
        label_smoothing: For models that use cross-entropy.
        monitor: The metric whose best epoch is kept.
        patience: How many epochs may pass with no better `monitor`.
        mixed_precision: Train in bfloat16 where the hardware has it. Scoring is in float32.
        cuda_graph: On a GPU, replay each step as one graph. No shape may depend on the data.
        beta2: How slowly Adam forgets the size of earlier gradients. Not used by `sgd`.

    Example:
        >>> class Mine(gearzoo.Classifier):
        ...     recipe = gearzoo.Recipe(lr=1e-3, epochs=30)
    """

    epochs: Count = 20
    batch_size: Count = 64
    optimizer: Literal["adam", "adamw", "muon", "sgd"] = "adamw"
    lr: Positive = 3e-3
    weight_decay: NonNegative = 0.0
    schedule: Literal["one_cycle", "cosine", "constant"] = "one_cycle"
    label_smoothing: Fraction = 0.0
    monitor: Monitor = "val/loss"
    patience: Count = 8
    mixed_precision: bool = False
    cuda_graph: bool = False
    beta2: Annotated[Share, Added] = 0.999
