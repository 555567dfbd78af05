"""The `trainer.*` settings: what a run may set, and the devices that they stand for."""

import logging
import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
from lightning import Trainer

from gearzoo.core.errors import UserError, unknown

TrainerSettings = Mapping[str, Any]
#: Trainer arguments that a run must own, with what to use instead.
OWNED = {
    "callbacks": "use callbacks=[NAME]",
    "logger": "use loggers=[NAME], or wandb.*",
    "plugins": "use a plain Trainer for Lightning's plug-ins",
    "default_root_dir": "use output=DIR",
    "enable_checkpointing": "runs always checkpoint",
    "barebones": "runs need their metrics",
    "limit_test_batches": "every test window is always scored",
    "num_nodes": "one fit stays on one machine; cluster=ADDRESS spreads seeds over several",
}


def gpu_count(given: TrainerSettings) -> int:
    """The GPUs that fits may use. Counting them starts no driver, so the process can still fork."""
    wanted = given.get("accelerator", "auto") in ("auto", "gpu", "cuda")
    return torch.cuda.device_count() if wanted else 0


def ranks(given: TrainerSettings) -> int:
    """How many processes share one fit."""
    devices = given.get("devices", "auto")
    if isinstance(devices, str) and "," in devices:
        return len(devices.strip(",").split(","))
    if devices == -1:
        return max(1, torch.cuda.device_count())
    return len(devices) if isinstance(devices, list) else devices if isinstance(devices, int) else 1


def trainer_arguments(given: TrainerSettings, epochs: int, slot: int | None = 0) -> dict[str, Any]:
    """The Trainer's arguments in the worker with this number. None only checks them."""
    arguments = {
        "max_epochs": epochs,
        "num_sanity_val_steps": 0,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "logger": False,
        **{key: value for key, value in given.items() if value is not None},
    }
    gpus = gpu_count(given)
    if arguments.get("accelerator", "auto") == "auto":
        gpus = gpus if gpus and (slot is None or _driver_works()) else 0
        arguments["accelerator"] = "cuda" if gpus else "cpu"
    if arguments.get("devices", "auto") in ("auto", 1):
        arguments["devices"] = [(slot or 0) % gpus] if gpus else 1
    return arguments


def scoring_device(given: TrainerSettings, slot: int) -> str:
    arguments = trainer_arguments(given, 1, slot)
    if arguments["accelerator"] not in ("gpu", "cuda"):
        return "cpu"
    return f"cuda:{arguments['devices'][0] if isinstance(arguments['devices'], list) else 0}"


def check_trainer(given: TrainerSettings, *, elsewhere: bool) -> None:
    for key in ("max_epochs", "max_steps", "limit_train_batches", "limit_val_batches"):
        if given.get(key) == 0:
            raise UserError(f"trainer.{key}=0 leaves nothing to train or select by. Raise it.")
    if given.get("strategy", "auto") not in ("auto", "ddp", "ddp_find_unused_parameters_true"):
        raise unknown("trainer.strategy", given["strategy"], ["auto", "ddp"])
    check_precision(str(given.get("precision") or 32))
    if not given or (elsewhere and {"accelerator", "devices"} & set(given)):
        return  # A cluster's hardware is not this machine's.
    quiet_lightning()
    arguments = trainer_arguments(given, 1, None)
    # Workers set these themselves: they would change this process's global state.
    arguments.update(deterministic=None, benchmark=None)
    if not {"accelerator", "devices"} & set(given):
        arguments.update(accelerator="cpu", devices=1)
    try:
        Trainer(**arguments)
    except Exception as error:  # Lightning has several types for a wrong argument.
        raise UserError(f"The trainer.* settings are not valid: {error}") from error


def quiet_lightning() -> None:
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"lightning\.|torchmetrics\.")


@cache
def _driver_works() -> bool:
    """A GPU may be listed and still be unusable, as with a driver older than torch's CUDA."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(torch.ones(1, device="cuda").add(1).item())
    except (RuntimeError, AssertionError) as error:
        reason = str(error).partition("\n")[0]
        logging.getLogger(__name__).warning("The GPU is unusable (%s), so the CPU trains.", reason)
        return False


def check_precision(precision: str) -> None:
    if precision not in ("32", "32-true", "16", "16-mixed", "bf16", "bf16-mixed"):
        raise UserError(
            f"trainer.precision={precision} would change the type of the model's weights and "
            "fitted layers, which are float32. Use 32-true, bf16-mixed or 16-mixed."
        )
