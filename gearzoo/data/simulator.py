"""A seeded physical model of a two-stage gearbox."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 20_000.0
#: The teeth of the pinion, of the idler shaft's two gears, and of the output gear.
TEETH = (32, 80, 48, 64)
PULSES_PER_TURN = 10
_RING_SECONDS = 0.01


@dataclass(frozen=True)
class Fault:
    """How a defect shows in the vibration."""

    #: The depth of the mesh tones' modulation, which gives sidebands.
    modulation: float = 0.0
    #: The strength of the knock when the damaged spot is loaded, against a mesh tone of 1.
    impact: float = 0.0
    #: Knocks and modulation cycles per input revolution.
    order: float = 1.0
    #: The structural resonance that a knock rings, in Hz.
    resonance: float = 3000.0
    #: Each mesh harmonic's amplitude against the one before it. Worn profiles raise it.
    harmonics: float = 0.45


@dataclass(frozen=True)
class Gearbox:
    teeth: tuple[int, int, int, int] = TEETH
    #: What its structure's resonances are multiplied by.
    resonances: float = 1.0
    #: The share by which the speed rises over a recording.
    run_up: float = 0.0

    @property
    def mesh_orders(self) -> tuple[float, float]:
        return self.teeth[0], self.teeth[2] * (self.teeth[0] / self.teeth[1])


FAULTS = {
    "healthy": Fault(),
    "chipped tooth": Fault(modulation=0.15, impact=4.0, resonance=3400.0),
    "broken tooth": Fault(modulation=0.5, impact=9.0, resonance=2300.0),
    "worn teeth": Fault(harmonics=0.8),
    "eccentric pinion": Fault(modulation=0.8),
    "bearing outer race": Fault(impact=2.5, order=3.58, resonance=6200.0),
}


def simulate(
    fault: Fault,
    speed: float,
    load: float,
    samples: int,
    noise: float,
    rng: np.random.Generator,
    gearbox: Gearbox,
) -> NDArray[np.float32]:
    """`(3, samples)`: the input-side and output-side accelerometers, and a tachometer."""
    time = np.arange(samples) / SAMPLE_RATE
    wander = 1 + 0.003 * np.sin(2 * np.pi * (0.7 * time + rng.random()))
    wander *= 1 + gearbox.run_up * (time / time[-1] - 0.5)
    turns = rng.random() + np.cumsum(speed * wander) / SAMPLE_RATE
    cycle = fault.order * turns

    def mesh(order: float) -> NDArray[np.float64]:
        tones = np.zeros(samples)
        for harmonic in range(1, 6):
            if harmonic * order * speed * (1 + abs(gearbox.run_up) / 2) < 0.45 * SAMPLE_RATE:
                phase = 2 * np.pi * (harmonic * order * turns + rng.random())
                tones += fault.harmonics ** (harmonic - 1) * np.sin(phase)
        return tones * (0.6 + 0.4 * load)

    first_stage = mesh(gearbox.mesh_orders[0]) * (1 + fault.modulation * np.cos(2 * np.pi * cycle))
    second_stage = mesh(gearbox.mesh_orders[1])
    knocks = np.diff(np.floor(cycle), prepend=np.floor(cycle[0])) * rng.normal(1, 0.1, samples)
    ring_time = time[: int(_RING_SECONDS * SAMPLE_RATE)]
    ring = np.exp(-600 * ring_time) * np.sin(
        2 * np.pi * (fault.resonance * gearbox.resonances) * ring_time
    )
    ringing = fault.impact * (0.5 + 0.5 * load) * np.convolve(knocks, ring)[:samples]
    shaft = 0.2 * np.sin(2 * np.pi * turns)

    sensors = np.stack(
        [
            first_stage + 0.4 * second_stage + ringing + shaft,
            0.5 * first_stage + second_stage + 0.6 * np.roll(ringing, 3),
        ]
    )
    sensors /= sensors.std(axis=1, keepdims=True)
    sensors += noise * rng.standard_normal(sensors.shape)
    # The level follows the speed, the load and the mounting, and says nothing about the fault.
    sensors *= (speed / 40) * (0.7 + 0.3 * load) * rng.uniform(0.8, 1.25, (2, 1))
    sensors += rng.normal(0, 0.05, (2, 1))
    tachometer = 5.0 * (PULSES_PER_TURN * turns % 1 < 0.5)
    return np.vstack([sensors, tachometer]).astype(np.float32)


def two_stage_matrix(seed: int = 0) -> NDArray[np.float64]:
    """A simulated stand-in with the layout of the two-stage set: 3600 × 936, a signal a column."""
    faults = [
        *(FAULTS[name] for name in ("healthy", "broken tooth", "eccentric pinion", "worn teeth")),
        *(Fault(impact=3.0 + grade, resonance=3000.0 + 900 * grade) for grade in range(5)),
    ]
    rng = np.random.default_rng(seed)
    signals = [
        simulate(fault, 30, 1, 3600, 0.3, rng, Gearbox())[0] for fault in faults for _ in range(104)
    ]
    return np.stack(signals, axis=1).astype(np.float64)
