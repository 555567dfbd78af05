"""The optimizer and the schedule that a recipe names."""

import math
import warnings
from collections.abc import Iterable
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import nn
from torch.optim.adam import adam as adam_update
from torch.optim.lr_scheduler import CosineAnnealingLR, OneCycleLR

from gearzoo.config.recipe import Recipe
from gearzoo.models.muon import Muon

_ADAM_SETTINGS = (
    "lr",
    "eps",
    "weight_decay",
    "decoupled_weight_decay",
    "amsgrad",
    "maximize",
    "fused",
)


def optimizers_for(
    recipe: Recipe, parameters: Iterable[nn.Parameter], trainer: Trainer
) -> OptimizerLRScheduler:
    # A model that is fitted in one go still passes through the loop, to be validated.
    weights = list(parameters) or [
        nn.Parameter(torch.zeros((), device=trainer.strategy.root_device))
    ]
    optimizer: torch.optim.Optimizer
    if recipe.optimizer == "sgd":
        optimizer = torch.optim.SGD(weights, recipe.lr, 0.9, weight_decay=recipe.weight_decay)
    else:
        adam = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW, "muon": Muon}[
            recipe.optimizer
        ]
        # Lightning's mixed precision leaves a fused optimizer's gradients scaled until its step.
        reads_gradients = trainer.gradient_clip_val or adam is Muon
        fused = not (reads_gradients and trainer.precision.endswith("mixed"))
        optimizer = adam(
            weights, recipe.lr, (0.9, recipe.beta2), weight_decay=recipe.weight_decay, fused=fused
        )
    steps = trainer.estimated_stepping_batches
    if recipe.schedule == "constant" or not 4 <= steps < float("inf"):
        return optimizer
    one_cycle = recipe.schedule == "one_cycle"
    schedule = (
        _OneCycle(optimizer, recipe.lr, int(steps)) if one_cycle else _Cosine(optimizer, int(steps))
    )
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def step_unhooked(optimizer: torch.optim.Optimizer) -> None:
    """The same numbers as `optimizer.step()`, whose checks and hooks take as long as Adam does."""
    (group,) = optimizer.param_groups
    weights = [weight for weight in group["params"] if weight.grad is not None]
    states = [optimizer.state.get(weight, {}) for weight in weights]
    is_adam = type(optimizer) in (torch.optim.Adam, torch.optim.AdamW)
    if not (is_adam and group["fused"] and all(states)):
        optimizer.step()
        return
    with torch.no_grad():
        adam_update(
            weights,
            [weight.grad for weight in weights],
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{name: group[name] for name in _ADAM_SETTINGS},
        )


class _OneCycle(OneCycleLR):
    """A resumed fit keeps its place, on the schedule of its new length."""

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.last_epoch = min(state_dict["last_epoch"], self.total_steps) - 1
        with warnings.catch_warnings(action="ignore"):  # About a step before the optimizer's.
            self.step()


class _Cosine(CosineAnnealingLR):
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        steps = self.T_max
        super().load_state_dict(state_dict)
        if steps != self.T_max:
            self.T_max, share = steps, (1 + math.cos(math.pi * self.last_epoch / steps)) / 2
            for group, highest in zip(self.optimizer.param_groups, self.base_lrs):
                group["lr"] = highest * share
