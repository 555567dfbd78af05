"""Writing a seed's results: after its fit, and after its test."""

import platform
from functools import cache
from importlib.metadata import version

import numpy as np
import torch

from gearzoo.core.files import write_json
from gearzoo.data.module import VibrationData
from gearzoo.models.checkpoint import load_model, save_model
from gearzoo.runs.folder import SeedFolder
from gearzoo.runs.records import SeedResult
from gearzoo.tasks.classification import (
    check_finite,
    confusion_counts,
    predictions_of,
    split_metrics,
)
from gearzoo.tasks.scoring import score
from gearzoo.training.fit import Fitted

_LIBRARIES = (
    "gearzoo",
    "torch",
    "lightning",
    "torchmetrics",
    "numpy",
    "scipy",
    "scikit-learn",
    "wandb",
)


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def save_fit(folder: SeedFolder, seed: int, fitted: Fitted) -> None:
    model = fitted.model
    folder.result_file.unlink(missing_ok=True)  # No earlier result may stand for these weights.
    save_model(model, folder.best)
    result: SeedResult = {
        "seed": seed,
        "metrics": split_metrics(fitted.validation, model.spec, model.temperature, "val"),
        "epochs": fitted.epochs,
        "best_epoch": fitted.best_epoch,
        "train_seconds": fitted.seconds,
        "parameters": model.parameter_count,
        "device": torch.cuda.get_device_name(model.device)
        if model.device.type == "cuda"
        else "cpu",
        "diagnostics": model.diagnostics(),
        "checkpoint_bytes": folder.best.stat().st_size,
        "optimizer": fitted.optimizer,
        "versions": versions(),
    }
    if "remark" in model.provenance:
        result["remark"] = model.provenance["remark"]
    write_json(folder.result_file, result)
    folder.last.unlink(missing_ok=True)


def score_checkpoint(folder: SeedFolder, data: VibrationData, device: str, *, test: bool) -> None:
    """Add the figures that the result lacks. One process scores, so each window counts once."""
    model, result = load_model(folder.best).to(device), folder.result()
    metrics: dict[str, float] = {}
    data.serve(model.spec, model.required_orders)
    if "val/nll" not in result["metrics"]:
        scored = score(model, data.loader(data.windows["val"]))
        metrics |= split_metrics(scored, model.spec, model.temperature, "val")
    if test:
        windows = data.windows["test"]
        scored = check_finite(score(model, data.loader(windows)), "test")
        found = predictions_of(
            scored, model.temperature, windows.recording, windows.start, data.group_numbers
        )
        metrics |= split_metrics(scored, model.spec, model.temperature, "test")
        metrics |= found.file_metrics(data.spec.healthy_number)
        result["confusion"], result["accuracy_by"] = confusion_counts(scored), {}
        for name, values in data.condition_values.items():
            kinds, numbers = np.unique(values, return_inverse=True)
            counts = np.bincount(numbers[windows.recording])
            right = np.bincount(numbers[windows.recording], found.right)
            shares = {
                str(kind): float(r / n) for kind, r, n in zip(kinds, right, counts) if kind and n
            }
            result["accuracy_by"][name] = shares
        found.save(folder.predictions_file)
    result["metrics"] |= {name: v for name, v in metrics.items() if name not in result["metrics"]}
    write_json(folder.result_file, result)
