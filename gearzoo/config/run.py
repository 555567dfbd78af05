"""A run's settings, complete and checked."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Annotated, Literal, Self

from pydantic import Field

from gearzoo.config.overrides import Settings
from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Index, plain
from gearzoo.core.errors import UserError
from gearzoo.core.registry import CALLBACKS, DATA, LOGGERS, METHODS, MODELS, Registry


@dataclass(frozen=True)
class Choice:
    """A registered class by its name, with plain values for its constructor's options."""

    name: str
    options: Mapping[str, object] = field(default_factory=dict)

    def to_settings(self) -> Settings:
        return {"name": self.name, **self.options}


@dataclass(frozen=True)
class WandbSettings:
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: tuple[Annotated[str, Field(min_length=1, max_length=64)], ...] = ()
    notes: str | None = None
    upload_weights: bool = False
    upload_signals: bool = False

    def __post_init__(self) -> None:
        project = self.destination[1]
        if self.mode != "disabled" and (len(project) > 128 or set(project) & set("/\\#?%:")):
            raise UserError(
                f"W&B would refuse the project '{project}'. Give wandb.project up to 128 "
                "characters, and none of / \\ # ? % :. A team goes in wandb.entity."
            )

    @property
    def destination(self) -> tuple[str | None, str]:
        """The entity and the project."""
        project = self.project or os.environ.get("WANDB_PROJECT") or "gearzoo"
        return self.entity or os.environ.get("WANDB_ENTITY"), project


@dataclass(frozen=True, kw_only=True)
class TopLevel:
    """The keys outside the sections."""

    repeats: Annotated[int, Field(gt=0, le=100_000)] = 3
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    jobs: Index | None = None
    threads: Count = 1
    cluster: str | None = None
    output: str | None = None
    plugins: tuple[str, ...] = ()
    #: Over how many held-out values a sweep's trial averages its validation.
    validation_folds: Count = 1
    #: A checkpoint to start from, and the layers that keep its weights.
    init: str | None = None
    freeze: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RunConfig(TopLevel):
    model: Choice
    data: Choice
    recipe: Recipe
    trainer: Mapping[str, object]
    wandb: WandbSettings
    method: Choice | None = None
    callbacks: tuple[Choice, ...] = ()
    loggers: tuple[Choice, ...] = ()

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.repeats)

    @property
    def epochs(self) -> int:
        epochs = self.trainer.get("max_epochs")
        return epochs if isinstance(epochs, int) else self.recipe.epochs

    def choices(self) -> list[tuple[Registry, Choice]]:
        """Every registered class that the run uses."""
        methods = (self.method,) if self.method else ()
        extensions = [(METHODS, methods), (CALLBACKS, self.callbacks), (LOGGERS, self.loggers)]
        listed = [(registry, choice) for registry, choices in extensions for choice in choices]
        return [(MODELS, self.model), (DATA, self.data), *listed]

    def with_data(self, **options: object) -> Self:
        return replace(self, data=Choice(self.data.name, {**self.data.options, **plain(options)}))

    def to_settings(self) -> Settings:
        """What `config.yaml` holds."""
        settings: Settings = {
            "model": self.model.to_settings(),
            "data": self.data.to_settings(),
            "method": self.method.to_settings() if self.method else {"name": None},
            "recipe": asdict(self.recipe),
            "trainer": dict(self.trainer),
            "callbacks": {choice.name: dict(choice.options) for choice in self.callbacks},
            "loggers": {choice.name: dict(choice.options) for choice in self.loggers},
            "wandb": plain(asdict(self.wandb)),
        }
        return settings | {key.name: plain(getattr(self, key.name)) for key in fields(TopLevel)}
