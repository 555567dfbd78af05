"""The DataModule that every dataset shares: a dataset supplies only its table of recordings."""

import hashlib
import inspect
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, ClassVar, dataclass_transform

import numpy as np
import torch
from lightning import LightningDataModule
from pydantic import Field
from torch import Tensor

from gearzoo.config.schema import Added, Count, Index, NonNegative, Positive
from gearzoo.core.errors import UserError, unknown
from gearzoo.core.files import digest
from gearzoo.core.names import class_numbers, healthy_class, name_key
from gearzoo.core.provenance import Provenance
from gearzoo.core.spec import DataSpec, DataSummary
from gearzoo.core.tables import Row
from gearzoo.data import seen
from gearzoo.data.augment import Augmentation
from gearzoo.data.channels import Channels
from gearzoo.data.corpus import Corpus
from gearzoo.data.kinematics import Kinematics
from gearzoo.data.loader import TrainingLoader, WindowLoader, evaluation_batch
from gearzoo.data.protocols import Division, HeldOut, KFold, Protocol, Values
from gearzoo.data.recording import SPLITS, Recording, Split, condition_text
from gearzoo.data.selection import Selection
from gearzoo.data.shafts import Motion, Orders, PulsesPerTurn, Rpm, Tachometer
from gearzoo.data.source import Source
from gearzoo.data.units import Unit, find_units
from gearzoo.data.windows import Indices, Windows


@dataclass(frozen=True)
class _Served:
    classes: tuple[str, ...] = ()
    batch_size: int = 64
    kinematics: Kinematics | None = None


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


class VibrationData(_Options):
    """Subclass this, declare options as annotated attributes, and implement `recordings`."""

    window: Count = 2048
    channels: Channels | None = None
    protocol: str = "recording"
    holdout: Values | None = None
    validate_on: Annotated[Values | None, Added] = None
    folds: Annotated[int, Field(ge=2, le=1000), Added] = 5
    healthy: Annotated[str | None, Added] = None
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

    #: Figures from simulated data are labelled so wherever they appear.
    simulated: ClassVar[bool] = False
    #: The options that select recordings, which a benchmark lists beside its figures.
    selecting: ClassVar[tuple[str, ...]] = ()
    # No option: `serve` sets it for the model at hand.
    _served = _Served()

    # What a dataset may override.

    def recordings(self) -> Sequence[Recording]:
        """The dataset's table. Classes are numbered in their order of first appearance."""
        raise NotImplementedError

    def faults(self) -> dict[str, tuple[str, ...]]:
        """The component faults of each class, if they are known."""
        return {}

    def selection(self) -> Selection:
        return Selection(self.channels)

    def protocols(self) -> dict[str, Protocol]:
        conditions = {name: HeldOut(name) for name in self.condition_values}
        return {"recording": Protocol(), "kfold": KFold(), **conditions}

    def remarks(self) -> list[str]:
        """What a run should say about this data."""
        return []

    @classmethod
    def catalogue(cls) -> list[Row]:
        """The sets that it offers, for `gearzoo list data`."""
        return []

    # What follows from the table.

    @cached_property
    def table(self) -> list[Recording]:
        table = list(self.recordings())
        if not table:
            raise UserError(f"{type(self).__name__} found no recordings. Check data.root.")
        return table

    @cached_property
    def condition_values(self) -> dict[str, list[str]]:
        """For each condition, every recording's value in its usual spelling, or an empty text."""
        conditions = {}
        for name in dict.fromkeys(name for row in self.table for name in row.conditions):
            values = [str(row.conditions.get(name, "")) for row in self.table]
            usual = {condition_text(v): v for v, _ in reversed(Counter(values).most_common())}
            conditions[name] = [usual[condition_text(value)] for value in values]
        return conditions

    @cached_property
    def signal_source(self) -> Source:
        motion = Motion(self.rpm, self.orders, self.pulses_per_turn, self.tachometer)
        return Source(self.table, self.selection(), motion, self.window, self.turns)

    @property
    def corpus(self) -> Corpus:
        return self.signal_source.corpus

    @cached_property
    def inseparable(self) -> list[Unit]:
        return find_units(self.table, self.corpus)

    @property
    def group_numbers(self) -> Indices:
        """For each recording, a number that it shares with those that must stay beside it."""
        groups = np.zeros(len(self.table), np.int64)
        for number, unit in enumerate(self.inseparable):
            groups[unit.recordings] = number
        return groups

    @cached_property
    def spec(self) -> DataSpec:
        classes = tuple(dict.fromkeys(str(recording.label) for recording in self.table))
        facts = self.corpus.facts
        orders = [*(self.orders or ()), *(name for row in self.table for name in row.orders)]
        return DataSpec(
            channels=len(facts.plan.columns),
            window=self.window,
            classes=classes,
            sample_rate=facts.sample_rate,
            columns=facts.plan.columns,
            column_names=facts.plan.names,
            faults={name: parts for name, parts in self.faults().items() if name in classes},
            variable=self.selection().variable,
            layout=facts.plan.layout,
            band=facts.band,
            healthy=healthy_class(classes, self.healthy),
            orders=tuple({name_key(name): name for name in orders}.values()),
            turns=self.turns,
        )

    @property
    def chosen_protocol(self) -> Protocol:
        protocols = {name_key(name): protocol for name, protocol in self.protocols().items()}
        if name_key(self.protocol) not in protocols:
            raise unknown("data.protocol", self.protocol, self.protocols())
        return protocols[name_key(self.protocol)]

    @cached_property
    def division(self) -> Division:
        if (self.holdout or self.validate_on) and not self.chosen_protocol.folds(self):
            raise UserError(
                f"data.{'holdout' if self.holdout else 'validate_on'} needs data.protocol set to "
                f"what it holds out, one of: {', '.join([*self.condition_values, 'kfold'])}."
            )
        if self.spec.num_classes < 2:
            raise UserError(f"'{self.spec.classes[0]}' is the only class. Training needs two.")
        division = self.chosen_protocol.divide(self)
        trained = {str(self.table[r].label) for r in np.unique(division.windows["train"].recording)}
        if not len(division.windows["test"]):
            raise UserError("No recording is marked 'test'. Mark some, or mark none at all.")
        for name in self.spec.classes:
            if name not in trained:
                raise UserError(
                    f"Class '{name}' has nothing to train on ({division.description}). "
                    "Add a training recording of it, or leave the class out."
                )
        if not len(division.windows["val"]):
            raise UserError("No window is left to validate on. Lower data.window, or add data.")
        return division

    @property
    def windows(self) -> dict[Split, Windows]:
        return self.division.windows

    def labels(self, windows: Windows, classes: Sequence[str] = ()) -> Indices:
        """Each window's class, by its number in `classes` or else in this dataset."""
        own = {name: number for number, name in enumerate(self.spec.classes)}
        numbers = np.array(class_numbers(self.spec.classes, classes or self.spec.classes))
        return np.asarray(numbers[[own[str(row.label)] for row in self.table]][windows.recording])

    def describe(self) -> DataSummary:
        prints = {split: self._fingerprint(self.windows[split]) for split in SPLITS}
        return {
            "protocol": self.protocol,
            "holdout": self.division.holdout,
            "split": self.division.description,
            "simulated": self.simulated,
            "classes": list(self.spec.classes),
            "healthy": self.spec.healthy,
            "window": self.window,
            "channels": list(self.spec.columns),
            "sensors": list(self.spec.column_names),
            "sample_rate": self.spec.sample_rate,
            "windows": {split: len(self.windows[split]) for split in SPLITS},
            "fingerprint": digest(prints),
            "test_fingerprint": prints["test"],
        }

    def provenance(self, earlier: Provenance) -> Provenance:
        """A model's record once it has been fitted on this data too."""
        reach = np.zeros(len(self.table), dtype=np.int64)
        for windows in (self.windows["train"], self.windows["val"]):
            np.maximum.at(reach, windows.recording, windows.start + windows.slack + self.window)
        sighted = seen.joined(earlier, self.signal_source.remember(reach))
        return earlier | sighted | {"simulated": self.simulated}

    # Loaders.

    def serve(
        self,
        spec: DataSpec | None = None,
        orders: Sequence[str] | None = None,
        batch_size: int = 64,
    ) -> Kinematics | None:
        """Make the loaders suit a model with this input, which may require some orders."""
        spec = spec or self.spec
        class_numbers(self.spec.classes, spec.classes)
        self._served = _Served(
            spec.classes, batch_size, self.signal_source.kinematics(spec, orders)
        )
        return self._served.kinematics

    def loader(self, windows: Windows) -> WindowLoader:
        """These windows as they are, in order, on the CPU."""
        batch_size = evaluation_batch(self.spec)
        return WindowLoader(
            self.corpus.tensor(),
            *self._indices(windows),
            batch_size,
            kinematics=self._served.kinematics,
        )

    def fitting_loader(self) -> WindowLoader:
        """The training windows, unaugmented, in an order of which any beginning is a sample."""
        return self.loader(self.windows["train"].shuffled())

    def train_dataloader(self) -> TrainingLoader:
        train = self.windows["train"]
        return TrainingLoader(
            self._resident_samples(),
            *self._indices(train),
            self._served.batch_size,
            *self._place(),
            slack=torch.from_numpy(train.slack * self.fresh_offsets),
            kinematics=self._served.kinematics,
            balance=self.balance,
            augmentation=Augmentation(self.noise, self.gain, self.flip),
        )

    def val_dataloader(self) -> WindowLoader:
        # Shuffled, so that `limit_val_batches` still sees every class.
        return self._evaluation_loader(self.windows["val"].shuffled())

    def test_dataloader(self) -> WindowLoader:
        return self._evaluation_loader(self.windows["test"])

    def predict_dataloader(self) -> WindowLoader:
        return self.test_dataloader()

    def prepare_data(self) -> None:
        self.describe()

    def teardown(self, stage: str) -> None:
        vars(self).pop("_gpu_samples", None)

    def __getstate__(self) -> dict[str, object]:
        # Another process maps the cache itself, instead of receiving a copy of the signals.
        heavy = ("signal_source", "_gpu_samples")
        return {name: value for name, value in vars(self).items() if name not in heavy}

    def _resident_samples(self) -> Tensor:
        """The corpus on the Trainer's GPU if it fits easily, so that no step copies to it."""
        running = self.trainer is not None and not self.trainer.state.stopped
        device = self.trainer.strategy.root_device if self.trainer and running else None
        samples = self.corpus.tensor()
        if device is None or device.type != "cuda":
            return samples
        if "_gpu_samples" not in vars(self):
            fits = samples.nbytes < torch.cuda.mem_get_info(device)[0] // 16
            self._gpu_samples = samples.to(device) if fits else samples
        return self._gpu_samples

    def _evaluation_loader(self, windows: Windows) -> WindowLoader:
        samples = self._resident_samples()
        batch_size = evaluation_batch(self.spec) * (8 if samples.is_cuda else 1)
        return WindowLoader(
            samples, *self._indices(windows), batch_size, *self._place(), self._served.kinematics
        )

    def _indices(self, windows: Windows) -> tuple[int, Tensor, Tensor]:
        starts = self.corpus.offsets[windows.recording] + windows.start
        labels = self.labels(windows, self._served.classes)
        return self.window, torch.from_numpy(starts), torch.from_numpy(labels)

    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _fingerprint(self, windows: Windows) -> str:
        contents = np.array([int(d[:15], 16) for d in self.corpus.facts.digests])[windows.recording]
        rows = np.stack([contents, windows.start, self.labels(windows)]).astype("<i8")
        return digest([hashlib.sha256(rows.tobytes()).hexdigest(), self.window, self.spec.classes])
