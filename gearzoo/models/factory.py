"""Models by name, tried on their window so that one that is too short gets a plain message."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch

from gearzoo.config.run import RunConfig
from gearzoo.config.schema import check_options
from gearzoo.core.errors import UserError
from gearzoo.core.registry import MODELS, origin
from gearzoo.core.spec import DataSpec
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.models.transfer import freeze, inherit

_LONGEST_TRIAL_WINDOW = 2**16


def create_model(name: str, spec: DataSpec, **options: object) -> Classifier:
    """Build a registered model, untrained.

    Args:
        name: One of `gearzoo.list_models()`.
        spec: The shape of its input, such as a DataModule's `spec`.
        options: Its `model.*` keys.

    Example:
        >>> spec = gearzoo.DataSpec(channels=1, window=2048, classes=("healthy", "worn"))
        >>> gearzoo.create_model("wdcnn", spec, width=16)(torch.zeros(4, 1, 2048)).shape
        torch.Size([4, 2])
    """
    cls = MODELS.get(name)
    if not issubclass(cls, Classifier):
        raise UserError(f"The model '{name}' ({origin(cls)}) must subclass gearzoo.Classifier.")
    return _tried(name, partial(cls, **check_options(cls, options, "model.")), spec)


def build_model(config: RunConfig, spec: DataSpec) -> Classifier:
    model = create_model(config.model.name, spec, **config.model.options)
    model.recipe = config.recipe
    if config.init:
        inherit(model, load_model(config.init))
        freeze(model, config.freeze)
    return model


def _tried(name: str, make: Callable[[DataSpec], Classifier], spec: DataSpec) -> Classifier:
    def attempt(window: int) -> Classifier | Exception:
        try:
            model = make(replace(spec, window=window)).eval()
            with torch.no_grad():
                model(torch.zeros(2, spec.channels, window), *model.trial_kinematics(2))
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
