"""One fit: a config, its data and a seed in, a trained model out."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lightning import Trainer
from lightning.fabric.plugins.environments.lightning import LightningEnvironment

from gearzoo.config.run import RunConfig
from gearzoo.config.trainer import ranks, trainer_arguments
from gearzoo.data.module import VibrationData
from gearzoo.methods.method import Method, create_method
from gearzoo.models.classifier import Classifier
from gearzoo.models.factory import build_model
from gearzoo.tasks.classification import check_finite
from gearzoo.tasks.scoring import Scored, score
from gearzoo.training.early_stopping import EarlyStopping
from gearzoo.training.epoch_log import EpochLog, reseed
from gearzoo.training.epoch_loop import EpochLoop, has_plain_steps
from gearzoo.training.extensions import build_callbacks, build_loggers


@dataclass(frozen=True)
class Place:
    """Where a fit runs, and where it leaves what resumes it."""

    folder: Path
    last: Path
    history: Path
    #: The worker's number, which picks the GPU.
    slot: int
    poll: Callable[[], None]


@dataclass(frozen=True)
class Fitted:
    model: Classifier
    validation: Scored
    epochs: int
    best_epoch: int
    seconds: float
    optimizer: str


def methods_of(config: RunConfig) -> list[Method]:
    return [create_method(config.method.name, **config.method.options)] if config.method else []


def fit(config: RunConfig, data: VibrationData, seed: int, place: Place) -> Fitted | None:
    """Train to the best epoch, and calibrate. Of several ranks, only the first gets the result."""
    started = time.perf_counter()
    reseed(seed, 0)
    model = build_model(config, data.spec)
    model.provenance |= {"seed": seed, "data": config.data.to_settings()}

    stopping = EarlyStopping(config.recipe.monitor, config.recipe.patience)
    log = EpochLog(place.last, place.history, seed)
    arguments = trainer_arguments(config.trainer, config.epochs, place.slot)
    arguments["logger"] = build_loggers(config, place.folder) or False
    if not model.parameter_count:
        arguments |= {"max_epochs": 1, "limit_train_batches": 1}
    if ranks(config.trainer) == 1:
        arguments["strategy"] = "auto"
    trainer = Trainer(
        **arguments,
        callbacks=[*build_callbacks(config, place.folder), stopping, *methods_of(config), log],
        default_root_dir=place.folder,
        # Under Slurm, Lightning would otherwise take the allocation's tasks for this fit's ranks.
        plugins=[LightningEnvironment()],
    )
    plain = has_plain_steps(config, model)
    trainer.fit_loop.epoch_loop = EpochLoop(trainer, place.poll, plain=plain)
    trainer.fit(
        model, data, ckpt_path=place.last if place.last.exists() else None, weights_only=True
    )
    if not trainer.is_global_zero:
        return None

    data.serve(model.spec, model.required_orders)
    model.to(trainer.strategy.root_device)
    validation = check_finite(score(model, data.loader(data.windows["val"])), "val")
    validation = model.calibrate(validation)
    epochs = len(log.history)
    return Fitted(
        model,
        validation,
        epochs,
        epochs if stopping.best_epoch is None else stopping.best_epoch + 1,
        log.earlier_seconds + time.perf_counter() - started,
        type(trainer.optimizers[0]).__name__,
    )
