"""What a model needs to know about a dataset."""

from dataclasses import dataclass, field
from typing import NotRequired

from typing_extensions import TypedDict

from gearzoo.core.names import ANOMALOUS


class DataSummary(TypedDict):
    """What a run records about its data. The fingerprints cover samples, labels and split."""

    name: NotRequired[str]
    protocol: str
    #: The tested values, as the data spells them.
    holdout: NotRequired[str | None]
    split: str
    simulated: bool
    classes: list[str]
    healthy: NotRequired[str | None]
    window: int
    channels: list[int]
    sensors: NotRequired[list[str]]
    sample_rate: float | None
    windows: dict[str, int]
    fingerprint: str
    test_fingerprint: str


@dataclass(frozen=True)
class DataSpec:
    """The shape and meaning of a dataset's windows: the only place where models and data meet.

    Args:
        channels: The number of sensors.
        window: The samples in a window.
        classes: Their names, in the order of a model's scores.
        sample_rate: In Hz.
        columns: Where each channel is among a source file's columns, from 0.
        column_names: Their names there, if any.
        faults: The component faults of each class, where the dataset states them.
        variable: The variable that held the signal, in sources that have several.
        layout: For each column of a source file, whether it is a sensor.
        band: The highest frequency that every input is cut to, in Hz.
        healthy: The class without a fault, if there is one.
        orders: The names of the fault orders that come with each window.
        turns: With order tracking, how many turns of the shaft a window is.

    Example:
        >>> gearzoo.DataSpec(channels=2, window=2048, classes=("healthy", "worn")).num_classes
        2
    """

    channels: int
    window: int
    classes: tuple[str, ...]
    sample_rate: float | None = None
    columns: tuple[int, ...] = ()
    column_names: tuple[str, ...] = ()
    faults: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    variable: str | None = None
    layout: tuple[bool, ...] = ()
    band: float | None = None
    healthy: str | None = None
    orders: tuple[str, ...] = ()
    turns: float | None = None

    def __post_init__(self) -> None:
        # Checkpoints load under `weights_only`, which takes plain values and no NumPy scalars.
        plain = {
            "channels": int(self.channels),
            "window": int(self.window),
            "classes": tuple(map(str, self.classes)),
            "sample_rate": None if self.sample_rate is None else float(self.sample_rate),
            "columns": tuple(map(int, self.columns or range(self.channels))),
            "column_names": tuple(map(str, self.column_names)),
            "faults": {str(name): tuple(map(str, parts)) for name, parts in self.faults.items()},
            "orders": tuple(map(str, self.orders)),
            "layout": tuple(map(bool, self.layout)),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    @property
    def detects(self) -> bool:
        """Whether the classes are healthy and anything else."""
        return self.classes == (self.healthy, ANOMALOUS)

    @property
    def healthy_number(self) -> int | None:
        return None if self.healthy is None else self.classes.index(self.healthy)

    @property
    def components(self) -> tuple[str, ...]:
        """Every component fault that some class has."""
        return tuple(sorted({part for parts in self.faults.values() for part in parts}))

    def fault_matrix(self) -> list[list[bool]]:
        """For each class, which of `components` are faulty."""
        return [
            [part in self.faults.get(name, ()) for part in self.components] for name in self.classes
        ]
