"""Trying a new model on its window, so that one that is too short gets a plain message."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import torch
from torch import nn

from gearzoo.errors import UserError
from gearzoo.spec import DataSpec

Model = TypeVar("Model", bound=nn.Module)
_LONGEST_TRIAL_WINDOW = 2**16


def construct(name: str, make: Callable[[DataSpec], Model], spec: DataSpec) -> Model:
    def attempt(window: int) -> Model | Exception:
        try:
            model = make(replace(spec, window=window)).eval()
            with torch.no_grad():
                model(torch.zeros(2, spec.channels, window))
        except UserError:
            raise
        except (RuntimeError, ValueError, ZeroDivisionError) as error:
            return error
        return model.train()

    def works(window: int) -> bool:
        return not isinstance(attempt(window), Exception)

    outcome = attempt(spec.window)
    if not isinstance(outcome, Exception):
        return outcome
    enough = 1 << spec.window.bit_length()
    while not works(enough):
        if enough >= _LONGEST_TRIAL_WINDOW:
            raise outcome  # The window is not the cause.
        enough *= 2
    shortest = bisect_left(range(enough), True, lo=spec.window, key=works)
    raise UserError(
        f"A window of {spec.window} samples is too short for '{name}'. "
        f"Set data.window to at least {shortest}."
    )
