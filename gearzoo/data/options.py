"""The `data.*` keys that every dataset has."""

import inspect
from dataclasses import dataclass, field
from typing import Annotated, dataclass_transform

from lightning import LightningDataModule
from pydantic import Field

from gearzoo.config.schema import Added, Count, Index, NonNegative, Positive
from gearzoo.data.channels import Channels
from gearzoo.data.protocols import Values
from gearzoo.data.shafts import Orders, PulsesPerTurn, Rpm, Tachometer


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class _Options(LightningDataModule):
    """Turns the annotated attributes of each subclass into keyword arguments."""

    def __init_subclass__(cls) -> None:
        # A new default for an inherited option needs no annotation.
        inherited = getattr(cls, "__dataclass_fields__", {})
        restated = {name: inherited[name].type for name in vars(cls) if name in inherited}
        cls.__annotations__ = restated | inspect.get_annotations(cls)
        dataclass(cls, kw_only=True, eq=False, repr=False, init="__init__" not in vars(cls))

    def __post_init__(self) -> None:
        super().__init__()


class DataOptions(_Options):
    """What a user can set on any dataset.

    Args:
        window: The samples in a window.
        channels: Columns by number or name. By default, the sensors.
        protocol: What is held out: `recording`, `kfold`, or a condition's name.
        holdout: The tested value, a list, or a range such as `30..40`.
        validate_on: Other values of that condition, to validate on.
        folds: For `kfold`.
        healthy: The class without a fault. By default the one named healthy or normal.
        healthy_only: Train on that class alone. A run sets it for a detector.
        unlabelled: A folder or manifest of recordings for a method.
        adapt: Give a method half of the held-out recordings, without their labels.
        rpm: The reference shaft's speed, for recordings that state none.
        orders: How often each named fault strikes in a turn of it.
        pulses_per_turn: The tachometer's.
        tachometer: Its column, where its name and its pulses do not show it.
        turns: With order tracking, the turns in a window.
        split_seed: Decides which recordings are held out.
        stride: The spacing of training windows, which sets an epoch's length.
        fresh_offsets: Move each training window to a new offset every epoch.
        balance: Draw every class equally often.
        noise: Add white noise of up to this share of a training window's level.
        gain: Scale training windows by up to `1 + gain`, either way.
        flip: Invert half of the training windows.
    """

    window: Count = 2048
    channels: Channels | None = None
    protocol: str = "recording"
    holdout: Values | None = None
    validate_on: Annotated[Values | None, Added] = None
    folds: Annotated[int, Field(ge=2, le=1000), Added] = 5
    healthy: Annotated[str | None, Added] = None
    healthy_only: Annotated[bool, Added] = False
    unlabelled: Annotated[str | None, Added] = None
    adapt: Annotated[bool, Added] = False
    rpm: Rpm = None
    orders: Orders = None
    pulses_per_turn: PulsesPerTurn = None
    tachometer: Tachometer = None
    turns: Annotated[Positive | None, Added] = None
    split_seed: Index = 0
    stride: Count | None = None
    fresh_offsets: bool = True
    balance: bool = True
    noise: NonNegative = 0.0
    gain: NonNegative = 0.0
    flip: bool = False
