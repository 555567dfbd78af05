"""The built-in simulated gearbox, for demos and tests."""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from gearzoo.config.schema import Index, NonNegative
from gearzoo.core.registry import register_data
from gearzoo.data.channels import Channels
from gearzoo.data.module import VibrationData
from gearzoo.data.recording import Recording, Split
from gearzoo.data.simulator import FAULTS, SAMPLE_RATE, simulate

Speed = Annotated[int, Field(ge=5, le=250)]
_TORQUE = {"low": 0.3, "high": 1.0}


@register_data("simulated")
class Simulated(VibrationData):
    """A simulated two-stage gearbox with six conditions. It needs no files."""

    speeds: Annotated[tuple[Speed, ...], Field(min_length=1)] = (30, 40, 50)
    loads: Annotated[tuple[Literal["low", "high"], ...], Field(min_length=1)] = ("low", "high")
    seconds: Annotated[float, Field(ge=0.01, le=600)] = 2.0
    sensor_noise: NonNegative = 0.5
    simulation_seed: Index = 0
    channels: Channels | None = (0, 1)

    simulated: ClassVar[bool] = True
    selecting = ("speeds", "loads")

    def recordings(self) -> list[Recording]:
        speeds, loads = tuple(sorted(set(self.speeds))), tuple(sorted(set(self.loads)))
        table = _record(speeds, loads, self.seconds, self.sensor_noise, self.simulation_seed)
        # The second recording of each kind is a test only where nothing else is held out.
        return table if self.protocol == "recording" else [replace(r, split=None) for r in table]

    def faults(self) -> dict[str, tuple[str, ...]]:
        return {name: () if name == "healthy" else (name,) for name in FAULTS}


@lru_cache(maxsize=1)
def _record(
    speeds: tuple[int, ...], loads: tuple[str, ...], seconds: float, noise: float, seed: int
) -> list[Recording]:
    sides: tuple[Split, ...] = ("train", "test")
    recordings = []
    for (case, label), speed, load, side in product(enumerate(FAULTS), speeds, loads, sides):
        # A recording's seed depends on nothing else that is selected.
        rng = np.random.default_rng([seed, case, speed, load == "high", side == "test"])
        samples = round(seconds * SAMPLE_RATE)
        signal = simulate(FAULTS[label], speed, _TORQUE[load], samples, noise, rng)
        conditions: dict[str, str | float] = {"speed": speed, "load": load}
        recordings.append(Recording(signal, label, conditions, SAMPLE_RATE, side))
    return recordings
