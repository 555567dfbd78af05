"""Gearbox fault diagnosis from vibration, with a plug-in model zoo."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gearzoo.analysis.compare import compare as compare
    from gearzoo.analysis.explain import explain as explain
    from gearzoo.analysis.report import report as report
    from gearzoo.config.recipe import Recipe as Recipe
    from gearzoo.core.errors import UserError as UserError
    from gearzoo.core.orders import bearing_orders as bearing_orders
    from gearzoo.core.orders import gear_orders as gear_orders
    from gearzoo.core.registry import list_models as list_models
    from gearzoo.core.registry import register_callback as register_callback
    from gearzoo.core.registry import register_data as register_data
    from gearzoo.core.registry import register_logger as register_logger
    from gearzoo.core.registry import register_method as register_method
    from gearzoo.core.registry import register_model as register_model
    from gearzoo.core.spec import DataSpec as DataSpec
    from gearzoo.data.factory import create_data as create_data
    from gearzoo.data.module import VibrationData as VibrationData
    from gearzoo.data.recording import Recording as Recording
    from gearzoo.experiments.benchmark import benchmark as benchmark
    from gearzoo.experiments.sweep import sweep as sweep
    from gearzoo.inference.evaluate import evaluate as evaluate
    from gearzoo.inference.export import export as export
    from gearzoo.inference.inspection import inspect as inspect
    from gearzoo.inference.predict import predict as predict
    from gearzoo.methods.method import Method as Method
    from gearzoo.methods.method import create_method as create_method
    from gearzoo.models.checkpoint import load_model as load_model
    from gearzoo.models.classifier import Classifier as Classifier
    from gearzoo.models.detector import Detector as Detector
    from gearzoo.models.factory import create_model as create_model
    from gearzoo.runs.train import train as train
    from gearzoo.training.early_stopping import EarlyStopping as EarlyStopping
    from gearzoo.training.repeat_statistics import RepeatStatistics as RepeatStatistics

# Resolved on first use: importing Lightning takes seconds, and `gearzoo --help` needs none of it.
_HOMES = {
    "Classifier": "models.classifier",
    "DataSpec": "core.spec",
    "Detector": "models.detector",
    "EarlyStopping": "training.early_stopping",
    "Method": "methods.method",
    "Recipe": "config.recipe",
    "Recording": "data.recording",
    "RepeatStatistics": "training.repeat_statistics",
    "UserError": "core.errors",
    "VibrationData": "data.module",
    "bearing_orders": "core.orders",
    "benchmark": "experiments.benchmark",
    "compare": "analysis.compare",
    "create_data": "data.factory",
    "create_method": "methods.method",
    "create_model": "models.factory",
    "evaluate": "inference.evaluate",
    "explain": "analysis.explain",
    "export": "inference.export",
    "gear_orders": "core.orders",
    "inspect": "inference.inspection",
    "list_models": "core.registry",
    "load_model": "models.checkpoint",
    "predict": "inference.predict",
    "register_callback": "core.registry",
    "register_data": "core.registry",
    "register_logger": "core.registry",
    "register_method": "core.registry",
    "register_model": "core.registry",
    "report": "analysis.report",
    "sweep": "experiments.sweep",
    "train": "runs.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gearzoo' has no attribute {name!r}")
    return getattr(import_module(f"gearzoo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
