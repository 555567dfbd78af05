"""The built-in simulated gearbox, for demos and tests."""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from gearzoo.config.schema import Added, Count, Index, NonNegative
from gearzoo.core.registry import register_data
from gearzoo.data.channels import Channels
from gearzoo.data.module import VibrationData
from gearzoo.data.recording import Recording, Split
from gearzoo.data.shafts import PulsesPerTurn
from gearzoo.data.simulator import FAULTS, PULSES_PER_TURN, SAMPLE_RATE, TEETH, Gearbox, simulate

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
    teeth: Annotated[tuple[Count, Count, Count, Count], Added] = TEETH
    resonances: Annotated[float, Field(ge=0.1, le=1.5), Added] = 1.0
    run_up: Annotated[float, Field(ge=-1.5, le=1.5), Added] = 0.0
    pulses_per_turn: PulsesPerTurn = PULSES_PER_TURN
    channels: Channels | None = (0, 1)

    simulated: ClassVar[bool] = True
    selecting = ("speeds", "loads")

    def recordings(self) -> list[Recording]:
        speeds, loads = tuple(sorted(set(self.speeds))), tuple(sorted(set(self.loads)))
        gearbox = Gearbox(self.teeth, self.resonances, self.run_up)
        table = _record(
            speeds, loads, self.seconds, self.sensor_noise, self.simulation_seed, gearbox
        )
        # The second recording of each kind is a test only where nothing else is held out.
        return table if self.protocol == "recording" else [replace(r, split=None) for r in table]

    def faults(self) -> dict[str, tuple[str, ...]]:
        return {name: () if name == "healthy" else (name,) for name in FAULTS}


@lru_cache(maxsize=1)
def _record(
    speeds: tuple[int, ...],
    loads: tuple[str, ...],
    seconds: float,
    noise: float,
    seed: int,
    gearbox: Gearbox,
) -> list[Recording]:
    sides: tuple[Split, ...] = ("train", "test")
    orders = {name: fault.order for name, fault in FAULTS.items() if name != "healthy"}
    orders["worn teeth"] = gearbox.mesh_orders[0]
    recordings = []
    for (case, label), speed, load, side in product(enumerate(FAULTS), speeds, loads, sides):
        # A recording's seed depends on nothing else that is selected.
        rng = np.random.default_rng([seed, case, speed, load == "high", side == "test"])
        samples = round(seconds * SAMPLE_RATE)
        signal = simulate(FAULTS[label], speed, _TORQUE[load], samples, noise, rng, gearbox)
        conditions: dict[str, str | float] = {"speed": speed, "load": load}
        recordings.append(
            Recording(signal, label, conditions, SAMPLE_RATE, side, rpm=60 * speed, orders=orders)
        )
    return recordings
