"""The callbacks and loggers that a config names: Lightning's own, and those of plug-ins."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from lightning.pytorch import callbacks, loggers
from lightning.pytorch.loggers.logger import DummyLogger

from gearzoo.config.run import Choice, RunConfig
from gearzoo.config.schema import accepted_by, build
from gearzoo.core.errors import UserError
from gearzoo.core.registry import CALLBACKS, LOGGERS, Registry

#: A run has its own early stopping, progress and W&B runs, and the rest cannot be used alone.
_NOT_OFFERED = re.compile(
    r"EarlyStopping.*|WandbLogger|.*ProgressBar|Callback|Checkpoint|Logger|Base.*"
)
Extension = TypeVar("Extension")

for _registry, _module in ((CALLBACKS, callbacks), (LOGGERS, loggers)):
    for _name in _module.__all__:
        if not _NOT_OFFERED.fullmatch(_name):
            _registry.adopt(_name, getattr(_module, _name))


def build_callbacks(config: RunConfig, folder: Path) -> list[callbacks.Callback]:
    return _built(CALLBACKS, config.callbacks, callbacks.Callback, folder)


def build_loggers(config: RunConfig, folder: Path) -> list[loggers.Logger]:
    found = _built(LOGGERS, config.loggers, loggers.Logger, folder)  # type: ignore[type-abstract]
    # Monitors refuse to run without a logger. What they record reaches the history all the same.
    return found or [DummyLogger()] * bool(config.callbacks)


def _built(
    registry: Registry, choices: Sequence[Choice], base: type[Extension], folder: Path
) -> list[Extension]:
    found = []
    for choice in choices:
        cls, key = registry.get(choice.name), f"{registry.kind}s.{choice.name}"
        if not issubclass(cls, base):
            raise UserError(f"{key} must subclass Lightning's {base.__name__}.")
        places = {"save_dir": folder / choice.name, "dirpath": folder / choice.name}
        supplied = {name: str(path) for name, path in places.items() if name in accepted_by(cls)}
        try:
            found.append(build(cls, supplied | dict(choice.options), f"{key}."))
        except Exception as error:  # Lightning has several types for a wrong argument.
            raise UserError(f"{key} cannot be built: {error}") from error
    return found
