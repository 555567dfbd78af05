"""Self-training on whole recordings."""

from itertools import chain, islice, repeat

import numpy as np
import torch

from gearzoo.config.schema import Count, Positive
from gearzoo.core.batch import Batch
from gearzoo.core.registry import register_method
from gearzoo.data.module import VibrationData
from gearzoo.methods.pool import Reading
from gearzoo.methods.zoo.adabn import AdaBN
from gearzoo.models.classifier import Classifier
from gearzoo.models.precision import training_precision


@register_method("self_training")
class SelfTraining(AdaBN):
    """After `adabn`, labels each unlabelled recording as a whole, and trains on those labels too.

    Args:
        steps: The length of that second fit.
        lr: Its highest learning rate.
        cautious: Leave the model as it is if the recordings seem to lack many of its classes.
    """

    def __init__(self, steps: Count = 400, lr: Positive = 3e-3, cautious: bool = True) -> None:
        super().__init__(cautious)
        self.steps, self.lr = steps, lr

    def go_on(self, model: Classifier, data: VibrationData, reading: Reading) -> str:
        members = np.unique(data.unlabelled_windows.recording, return_inverse=True)[1]
        # The labelled data stays in every batch, so that no class and no condition is forgotten.
        loaders = data.train_dataloader(), data.unlabelled_loader(reading.labels[members])
        streams = [chain.from_iterable(repeat(loader)) for loader in loaders]
        device = model.device
        fitting = [Batch.join(pair).to("cpu") for pair in islice(zip(*streams), _fitting(model))]
        model.cpu().fit_layers(fitting)
        model.novelty.admit(data.validation_sample())
        model.to(device).train()
        batches = (Batch.join([b.to(device) for b in pair]).tensors for pair in zip(*streams))
        precision = training_precision(model, *next(batches))
        optimizer = torch.optim.AdamW(model.parameters(), self.lr, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, self.lr, max(4, self.steps))
        for batch in islice(batches, self.steps):
            with precision():
                loss = model.step(*batch)[0].mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        model.eval()
        counts = zip(model.spec.classes, reading.labels.bincount().tolist())
        found = ", ".join(f"{number} {name}" for name, number in counts if number)
        return f"The unlabelled recordings were model-labelled: {found}."


def _fitting(model: Classifier) -> int:
    """How many pairs of batches the fitted layers get."""
    windows = min(4096, 2**26 // (model.spec.channels * model.spec.window))
    return max(1, windows // (2 * model.recipe.batch_size))
