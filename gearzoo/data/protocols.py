"""The ways to hold data out. Each lists its folds and splits the table."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gearzoo.core.errors import UserError, unknown
from gearzoo.data.labelling import apart_from, every_other
from gearzoo.data.recording import SPLITS, Split, condition_text
from gearzoo.data.splits import Partition, Side
from gearzoo.data.windows import Span, Windows, cut, training_stride

if TYPE_CHECKING:
    from gearzoo.data.dataset import Dataset

#: One value, several, or a range such as `30..40`.
Values = str | tuple[str, ...]
_NUMBER = r"-?\d+(?:\.\d+)?"
_RANGE = re.compile(rf"({_NUMBER})? ?\.\. ?({_NUMBER})?|({_NUMBER}) ?[-:] ?({_NUMBER})")


@dataclass(frozen=True)
class Division:
    windows: dict[Split, Windows]
    #: How they were chosen, in words.
    description: str
    #: The tested values, as the data spells them.
    holdout: str | None = None


class Protocol:
    """Tests on whole recordings: those marked `test`, or else a fifth of each class."""

    def folds(self, data: "Dataset") -> list[str]:
        """The values that `data.holdout` takes. A protocol with one test has none."""
        return []

    def validation_folds(self, data: "Dataset") -> list[str]:
        """The values that `data.validate_on` takes beside the holdout, the most telling first."""
        return []

    def hidden(self, data: "Dataset") -> set[int]:
        """The recordings whose labels `data.adapt` hides."""
        raise UserError(
            "data.adapt needs a held-out condition, as in data.protocol=speed data.holdout=40. "
            "For unlabelled files of your own, use data.unlabelled=DIR."
        )

    def divide(self, data: "Dataset") -> Division:
        partition = partition_of(data)
        if any(data.table[number].split for number in data.learned):
            partition.assign([row.split or "train" for row in data.table])
            return divided(data, partition, "held-out recordings: those marked test")
        lone = partition.draw_test()
        kind = "groups" if any(row.group is not None for row in data.table) else "recordings"
        description = f"held-out {kind}, a fifth of each class"
        if lone:
            others = f"held-out {kind}, but " if len(lone) < len(partition.classes) else ""
            description = (
                f"{others}cut by time for the classes with one recording ({', '.join(lone)})"
            )
        return divided(data, partition, description)


@dataclass(frozen=True)
class HeldOut(Protocol):
    """Tests on some values of a condition. Validation comes from the other values only."""

    name: str

    def values(self, data: "Dataset") -> list[str]:
        """Each recording's value, as the data spells it."""
        values = data.condition_values[self.name]
        for number, (row, value) in enumerate(zip(data.listed, values)):
            if row.label != "" and not value:
                raise UserError(
                    f"{row.title(number)} has no value for '{self.name}'. Fill it in, or leave it "
                    "out."
                )
        return [value if row.label != "" else "" for row, value in zip(data.listed, values)]

    def hidden(self, data: "Dataset") -> set[int]:
        tested, values = self._selected(data, "holdout", data.holdout or ()), self.values(data)
        numbers = [n for n, value in enumerate(values) if condition_text(value) in tested]
        return every_other(data.listed, [n for n in numbers if data.listed[n].split != "test"])

    def folds(self, data: "Dataset") -> list[str]:
        return list(dict.fromkeys(map(condition_text, filter(None, self.values(data)))))

    def validation_folds(self, data: "Dataset") -> list[str]:
        values, tested = self.values(data), self._selected(data, "holdout", data.holdout or ())
        classes: dict[str, set[str]] = {v: set() for v in self.folds(data) if v not in tested}
        for row, value in zip(data.table, map(condition_text, values)):
            if value in classes and row.split != "test":
                classes[value].add(row.label)
        spared = [
            value
            for value, found in classes.items()
            if found and found <= set().union(*(c for v, c in classes.items() if v != value))
        ]
        return sorted(spared, key=lambda value: -len(classes[value]))

    def divide(self, data: "Dataset") -> Division:
        values = self.values(data)
        spelled = {condition_text(value): value for value in values if value}
        if data.holdout is None:
            raise UserError(
                f"data.protocol={data.protocol} needs data.holdout, one of: "
                f"{', '.join(sorted(spelled.values()))}."
            )
        tested = self._selected(data, "holdout", data.holdout)
        validating = self._selected(data, "validate_on", data.validate_on or ())
        if set(tested) & set(validating):
            raise UserError("data.validate_on may not have a value that data.holdout tests on.")
        holdout = ", ".join(spelled[value] for value in tested)
        if len(tested) + len(validating) == len(spelled):
            raise UserError(f"No {self.name} is left to train on beside {holdout}. Select another.")
        sides: list[Side] = []
        for row, value in zip(data.table, map(condition_text, values)):
            # What the user set aside for a test or for validation never trains.
            side: Side = "unused" if row.split == "test" else row.split or "train"
            side = "val" if value in validating and side != "unused" else side
            sides.append("test" if value in tested else side)
        partition = partition_of(data)
        partition.assign(sides)
        description = f"held-out {self.name} {holdout}"
        if validating:
            description += f", validated on {', '.join(spelled[value] for value in validating)}"
        if unused := sides.count("unused"):
            description += f"; {unused} other recording(s) marked test are left out"
        return Division(divided(data, partition, description, sides).windows, description, holdout)

    def _selected(self, data: "Dataset", key: str, wanted: Values) -> list[str]:
        choices, selected = self.folds(data), []
        for item in [wanted] if isinstance(wanted, str) else wanted:
            found = (
                [condition_text(item)]
                if condition_text(item) in choices
                else _within(item, choices)
            )
            if not found:
                raise UserError(
                    f"{unknown(f'data.{key}', item, sorted(set(self.values(data)) - {''}))} "
                    f"It takes one selected {self.name}, a list, or a range such as 30..40."
                )
            selected += found
        return list(dict.fromkeys(selected))


@dataclass(frozen=True)
class KFold(HeldOut):
    """Deals each class's recordings or groups to the folds in turn, and holds out folds."""

    name: str = "fold"

    def hidden(self, data: "Dataset") -> set[int]:
        return Protocol.hidden(self, data)

    def values(self, data: "Dataset") -> list[str]:
        partition, values = partition_of(data), [""] * len(data.table)
        if len(partition.units) < data.folds:
            raise UserError(
                f"There are {len(partition.units)} separate recordings or groups, too few for "
                f"{data.folds} folds. Lower data.folds."
            )
        counts = {label: [0] * data.folds for label in partition.classes}
        totals = [0] * data.folds
        for label, units in sorted(partition.classes.items(), key=lambda item: len(item[1])):
            for unit in sorted(units, key=lambda unit: -len(unit.recordings)):
                if not values[unit.recordings[0]]:
                    fold = min(range(data.folds), key=lambda n: (counts[label][n], totals[n]))
                    for recording in unit.recordings:
                        values[recording] = str(fold)
                        counts[data.table[recording].label][fold] += 1
                        totals[fold] += 1
        for turn, recording in enumerate(data.only_tested):
            values[recording] = str(turn % data.folds)
        return values

    def folds(self, data: "Dataset") -> list[str]:
        return sorted(super().folds(data), key=int)


def partition_of(data: "Dataset") -> Partition:
    # A threshold needs the spread of several windows.
    validating = data.window * 8 // 5 if data.healthy_only else 0
    return Partition(
        data.table, data.corpus, data.inseparable, data.window, data.split_seed, validating
    )


def divided(
    data: "Dataset", partition: Partition, description: str, sides: Sequence[Side] = ()
) -> Division:
    """`sides` are those of a held-out condition, if there is one."""
    spans = partition.spans()
    used = [span.recording for split in ("train", "val") for span in spans[split]]
    for number in apart_from(data.only_tested, used, data.corpus):
        side = sides[number] if sides else "val" if data.table[number].split == "val" else "test"
        if side == "val" or side == "test":
            spans[side].append(Span(number, 0, data.corpus.lengths[number]))
    strides = {
        "train": data.stride or training_stride(spans["train"], data.window),
        "val": max(1, data.window // (8 if data.healthy_only else 2)),
        "test": data.window,
    }
    return Division({s: cut(spans[s], data.window, strides[s]) for s in SPLITS}, description)


def _within(text: str, choices: Sequence[str]) -> list[str]:
    if not (bounds := _RANGE.fullmatch(text.strip())):
        return []
    low, high = (
        float(bounds[1] or bounds[3] or -math.inf),
        float(bounds[2] or bounds[4] or math.inf),
    )
    numbers = [choice for choice in choices if re.fullmatch(_NUMBER, choice)]
    return sorted((choice for choice in numbers if low <= float(choice) <= high), key=float)
