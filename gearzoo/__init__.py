"""Gearbox fault diagnosis from vibration, with a plug-in model zoo."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gearzoo.data.module import VibrationData as VibrationData
    from gearzoo.data.recording import Recording as Recording
    from gearzoo.errors import UserError as UserError
    from gearzoo.models.checkpoint import load_model as load_model
    from gearzoo.models.classifier import Classifier as Classifier
    from gearzoo.models.recipe import Recipe as Recipe
    from gearzoo.registry import create_data as create_data
    from gearzoo.registry import create_model as create_model
    from gearzoo.registry import list_models as list_models
    from gearzoo.registry import register_data as register_data
    from gearzoo.registry import register_model as register_model
    from gearzoo.spec import DataSpec as DataSpec
    from gearzoo.training.callbacks import EarlyStopping as EarlyStopping
    from gearzoo.training.callbacks import RepeatStatistics as RepeatStatistics
    from gearzoo.training.repeats import train as train

# Resolved on first use: importing Lightning takes seconds, and `gearzoo --help` needs none of it.
_HOMES = {
    "Classifier": "models.classifier",
    "DataSpec": "spec",
    "EarlyStopping": "training.callbacks",
    "Recipe": "models.recipe",
    "Recording": "data.recording",
    "RepeatStatistics": "training.callbacks",
    "UserError": "errors",
    "VibrationData": "data.module",
    "benchmark": "experiments.benchmark",
    "compare": "analysis.compare",
    "create_data": "registry",
    "create_model": "registry",
    "evaluate": "inference.evaluate",
    "export": "inference.export",
    "list_models": "registry",
    "load_model": "models.checkpoint",
    "predict": "inference.predict",
    "register_data": "registry",
    "register_model": "registry",
    "report": "analysis.report",
    "sweep": "experiments.sweep",
    "train": "training.repeats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gearzoo' has no attribute {name!r}")
    return getattr(import_module(f"gearzoo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
