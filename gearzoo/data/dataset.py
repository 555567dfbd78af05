"""A table of recordings, and what follows from it: classes, split and fingerprint."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from gearzoo.core.errors import UserError, unknown
from gearzoo.core.files import digest
from gearzoo.core.names import ANOMALOUS, class_numbers, healthy_class, name_key
from gearzoo.core.provenance import Provenance
from gearzoo.core.spec import DataSpec, DataSummary
from gearzoo.core.tables import Row
from gearzoo.data import labelling, seen
from gearzoo.data.corpus import Corpus
from gearzoo.data.options import DataOptions
from gearzoo.data.protocols import Division, HeldOut, KFold, Protocol
from gearzoo.data.recording import SPLITS, Recording, Split, condition_text
from gearzoo.data.selection import Selection
from gearzoo.data.shafts import Motion
from gearzoo.data.source import Source
from gearzoo.data.units import Unit, find_units
from gearzoo.data.windows import Indices, Span, Windows, cut, training_stride

_FEWEST_FOR_A_THRESHOLD = 8


class Dataset(DataOptions):
    """All of a `VibrationData` but its loaders."""

    #: Figures from simulated data are labelled so wherever they appear.
    simulated: ClassVar[bool] = False
    #: The options that select recordings, which a benchmark lists beside its figures.
    selecting: ClassVar[tuple[str, ...]] = ()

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
    def listed(self) -> list[Recording]:
        """The table, before `adapt` hides any label."""
        rows = list(self.recordings())
        if strays := [row for row in rows if not isinstance(row, Recording)]:
            raise UserError(
                f"{type(self).__name__}.recordings gave a {type(strays[0]).__name__}. Return a "
                "list of gearzoo.Recording(signal, label)."
            )
        table = labelling.with_unlabelled(rows, self.unlabelled)
        if all(row.label == "" for row in table):
            raise UserError(
                f"{type(self).__name__} found no {'labelled ' * bool(table)}recordings. "
                "Check data.root."
            )
        return labelling.healthy_or_not(table, self.healthy) if self.healthy_only else table

    @cached_property
    def table(self) -> list[Recording]:
        return labelling.hiding(
            self.listed, self.chosen_protocol.hidden(self) if self.adapt else ()
        )

    @cached_property
    def only_tested(self) -> list[int]:
        """The faulty recordings, where a model learns from healthy ones alone."""
        return [n for n, r in enumerate(self.table) if self.healthy_only and r.label == ANOMALOUS]

    @cached_property
    def learned(self) -> set[int]:
        """The recordings that the split may give to training."""
        return {n for n, row in enumerate(self.table) if row.label != ""} - set(self.only_tested)

    @cached_property
    def condition_values(self) -> dict[str, list[str]]:
        """For each condition, every recording's value in its usual spelling, or an empty text."""
        conditions = {}
        for name in dict.fromkeys(name for row in self.listed for name in row.conditions):
            values = [str(row.conditions.get(name, "")) for row in self.listed]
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
        return find_units(self.table, self.corpus, self.learned)

    @property
    def group_numbers(self) -> Indices:
        """For each recording, a number that it shares with those that must stay beside it."""
        groups = np.zeros(len(self.table), np.int64)
        faulty = find_units(self.table, self.corpus, set(self.only_tested))
        for number, unit in enumerate([*self.inseparable, *faulty]):
            groups[unit.recordings] = number
        return groups

    @cached_property
    def spec(self) -> DataSpec:
        classes = tuple(dict.fromkeys(str(self.table[n].label) for n in sorted(self.learned)))
        healthy = classes[0] if self.healthy_only else healthy_class(classes, self.healthy)
        classes += (ANOMALOUS,) * self.healthy_only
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
            healthy=healthy,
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
            raise UserError(
                f"'{self.spec.classes[0]}' is the only class. A classifier needs two; "
                "model=anomaly learns from healthy recordings alone."
            )
        division = self.chosen_protocol.divide(self)
        trained = {str(self.table[r].label) for r in np.unique(division.windows["train"].recording)}
        if not len(division.windows["test"]):
            raise UserError("No recording is marked 'test'. Mark some, or mark none at all.")
        if self.healthy_only and ANOMALOUS in trained:
            raise UserError(f"data.protocol={self.protocol} trains on faults. Choose another.")
        for name in self.spec.classes[: 1 if self.healthy_only else None]:
            if name not in trained:
                raise UserError(
                    f"Class '{name}' has nothing to train on ({division.description}). "
                    "Add a training recording of it, or leave the class out."
                )
        validating = self.labels(division.windows["val"])
        if not len(validating):
            raise UserError("No window is left to validate on. Lower data.window, or add data.")
        if self.healthy_only and (count := np.sum(validating == 0)) < _FEWEST_FOR_A_THRESHOLD:
            raise UserError(
                f"{count} healthy validation window(s) are too few to set a threshold. Lower "
                "data.window, or add recordings."
            )
        return division

    @property
    def windows(self) -> dict[Split, Windows]:
        return self.division.windows

    @cached_property
    def unlabelled_windows(self) -> Windows:
        """Of the recordings without a label, but for any that shares samples with a test."""
        rows = {n: row for n, row in enumerate(self.table) if row.label == ""}
        marked = [n for n, row in enumerate(self.table) if row.split == "test"]
        tested = {*marked, *np.unique(self.windows["test"].recording).tolist()}
        # By name: a table's order may follow labels that are now hidden.
        numbers = sorted(
            labelling.apart_from(rows, tested, self.corpus), key=lambda n: str(rows[n].path)
        )
        spans = [Span(number, 0, self.corpus.lengths[number]) for number in numbers]
        return cut(spans, self.window, self.stride or training_stride(spans, self.window))

    @cached_property
    def domains(self) -> Indices:
        """Each training recording's condition, by number.

        That is the held-out kind where training has several values of it, or else all together.
        """
        conditions = {name_key(name): values for name, values in self.condition_values.items()}
        rows = np.unique(self.windows["train"].recording)
        chosen = conditions.get(name_key(self.protocol), [])
        varies = chosen and len({chosen[row] for row in rows}) > 1
        columns = [chosen] if varies else list(conditions.values())
        domains, numbers = np.zeros(len(self.table), np.int64), dict[tuple[str, ...], int]()
        for row in rows:
            domains[row] = numbers.setdefault(tuple(c[row] for c in columns), len(numbers))
        return domains

    def labels(self, windows: Windows, classes: Sequence[str] = ()) -> Indices:
        """Each window's class, by its number in `classes` or else in this dataset."""
        own = {name: number for number, name in enumerate(self.spec.classes)}
        numbers = np.array(class_numbers(self.spec.classes, classes or self.spec.classes))
        rows = [own[str(row.label)] if row.label != "" else 0 for row in self.table]
        return np.asarray(numbers[rows][windows.recording])

    def describe(self) -> DataSummary:
        prints: dict[str, str] = {split: self._fingerprint(self.windows[split]) for split in SPLITS}
        if len(self.unlabelled_windows):
            prints["unlabelled"] = self._fingerprint(self.unlabelled_windows)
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

    def provenance(self, earlier: Provenance, *, unlabelled: bool = False) -> Provenance:
        """A model's record once it has been fitted on this data too."""
        reach = np.zeros(len(self.table), dtype=np.int64)
        for windows in (
            self.windows["train"],
            self.windows["val"],
            *[self.unlabelled_windows] * unlabelled,
        ):
            np.maximum.at(reach, windows.recording, windows.start + windows.slack + self.window)
        sighted = seen.joined(earlier, self.signal_source.remember(reach))
        return earlier | sighted | {"simulated": self.simulated or earlier.get("simulated", False)}

    def _fingerprint(self, windows: Windows) -> str:
        contents = np.array([int(d[:15], 16) for d in self.corpus.facts.digests])[windows.recording]
        rows = np.stack([contents, windows.start, self.labels(windows)]).astype("<i8")
        return digest([hashlib.sha256(rows.tobytes()).hexdigest(), self.window, self.spec.classes])
