"""Which samples train, validate and test. Splitting comes before windowing, so none is shared."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np

from gearzoo.core.errors import UserError
from gearzoo.data.corpus import Corpus
from gearzoo.data.recording import SPLITS, Recording, Split
from gearzoo.data.units import Stretch, Unit
from gearzoo.data.windows import Span

#: The share of a class that tests, and the share of the rest that validates.
HELD_OUT = 0.2
#: Where a protocol puts a recording. One that trains may give some of itself to validation.
Side = Split | Literal["unused"]


class Partition:
    """The fate of each stretch: one side, or several in order of time."""

    def __init__(
        self,
        table: Sequence[Recording],
        corpus: Corpus,
        units: Sequence[Unit],
        window: int,
        seed: int,
        validation_length: int = 0,
    ) -> None:
        """A recording that is cut by time validates on `validation_length` samples, if it can."""
        self._validation_length = validation_length
        self.table, self.corpus, self.units, self.window = table, corpus, units, window
        labels = set().union(*(unit.labels for unit in units))
        members: dict[str, list[Unit]] = {row.label: [] for row in table if row.label in labels}
        for unit in units:
            for label in unit.labels:
                members[label].append(unit)
        generator = np.random.default_rng(seed)
        #: Each class's units, in a random order.
        self.classes = {
            label: [found[n] for n in generator.permutation(len(found))]
            for label, found in members.items()
        }
        self._fates: dict[Stretch, tuple[Side, ...]] = {}
        self._unused: set[int] = set()
        self._free = {label: len(found) for label, found in members.items()}

    def draw_test(self) -> list[str]:
        """Test on a fifth of each class. Returns the classes that had to be cut by time."""
        lone = [label for label, units in self.classes.items() if len(units) == 1]
        for label in lone:
            (unit,) = self.classes[label]
            if len(unit.stretches) > 1:
                raise self._too_few_groups(label)
            self._cut(unit, "val", "test")
        for label, units in self.classes.items():
            if not self._draw(units, "test", _share(units)):
                raise self._too_few_groups(label)
        self._draw_validation({label for label, units in self.classes.items() if len(units) < 5})
        return lone

    def assign(self, sides: Sequence[Side]) -> None:
        """Follow a protocol's sides, and validate on what trains where a class has no other."""
        self._unused = {number for number, side in enumerate(sides) if side == "unused"}
        for unit in self.units:
            found = {sides[r]: r for r in unit.recordings if r not in self._unused}
            if len(found) > 1:
                raise self._parted(unit, sides)
            if "train" not in found:
                self._decide(unit, next(iter(found), "unused"))
        self._draw_validation(set(self.classes))

    def spans(self) -> dict[Split, list[Span]]:
        spans: dict[Side, list[Span]] = defaultdict(list)
        for label, units in self.classes.items():
            for stretch in (stretch for unit in units for stretch in unit.stretches):
                for side, first, last in self._parts(stretch):
                    spans[side] += [
                        Span(r, max(0, first - at), min(self.corpus.lengths[r], last - at))
                        for r, at in stretch.starts.items()
                        if self.table[r].label == label and r not in self._unused
                        if first - at < self.corpus.lengths[r] and last > at
                    ]
        return {split: spans[split] for split in SPLITS}

    def _parts(self, stretch: Stretch) -> list[tuple[Side, int, int]]:
        head, *tails = self._fates.get(stretch, ("train",))
        parts, stop = [], stretch.length
        # Each part must hold a window, wherever the recordings of the stretch meet.
        least = self.window + (min(self.window, stop // 10) if len(stretch.starts) > 2 else 0)
        for side in reversed(tails):
            wanted = min(self._validation_length, stop - least) if side == "val" else 0
            start = stop - max(least, wanted, int(stop * HELD_OUT))
            parts.append((side, start, stop))
            stop = start
        return [(head, 0, stop), *parts]

    def _draw_validation(self, by_time: set[str]) -> None:
        """Validate on the end of each recording of these classes, or else on some whole ones."""
        for label, units in self.classes.items():
            rest = [unit for unit in units if unit.stretches[0] not in self._fates]
            if not rest or self._count(units, "val"):
                continue
            if label in by_time and all(map(self._can_cut, rest)):
                for unit in rest:
                    self._cut(unit, "val")
            elif not self._draw(rest, "val", _share(rest)):
                self._validate_within(rest[0])

    def _validate_within(self, unit: Unit) -> None:
        if self._can_cut(unit) or len(unit.stretches) == 1:
            self._cut(unit, "val")
        else:
            self._decide(unit, "train")
            self._fates |= dict.fromkeys(unit.stretches[-_share(unit.stretches) :], ("val",))

    def _draw(self, units: Sequence[Unit], side: Side, wanted: int) -> int:
        """Give units to a side, sparing any that is the last one of a class."""
        count = self._count(units, side)
        for unit in units:
            spare = all(self._free[label] > 1 for label in unit.labels)
            if count < wanted and spare and unit.stretches[0] not in self._fates:
                self._decide(unit, side)
                count += 1
        return count

    def _count(self, units: Sequence[Unit], side: Side) -> int:
        return sum(side in self._fates.get(unit.stretches[-1], ()) for unit in units)

    def _decide(self, unit: Unit, *sides: Side) -> None:
        self._fates |= dict.fromkeys(unit.stretches, sides)
        for label in unit.labels:
            self._free[label] -= "train" not in sides

    def _can_cut(self, unit: Unit, tails: int = 1) -> bool:
        return all(stretch.length >= (tails + 1) * self.window for stretch in unit.stretches)

    def _cut(self, unit: Unit, *tails: Side) -> None:
        if not self._can_cut(unit, len(tails)):
            raise UserError(
                f"{self.corpus.sources[unit.recordings[0]]} must be cut by time, and its "
                f"{unit.stretches[0].length} samples are too few for {len(tails) + 1} windows of "
                f"{self.window}. Add recordings of its class, or lower data.window."
            )
        self._decide(unit, "train", *tails)

    def _too_few_groups(self, label: str) -> UserError:
        return UserError(
            f"Class '{label}' has no group that can be held out for testing. Add recordings of it "
            "from another group, or empty its cells in the group column."
        )

    def _parted(self, unit: Unit, sides: Sequence[Side]) -> UserError:
        overlapping = [list(stretch.starts) for stretch in unit.stretches]
        for members in (*overlapping, unit.recordings):
            found = {sides[r]: self.corpus.sources[r] for r in members if r not in self._unused}
            if len(found) > 1:
                break
        one, other, *_ = (f"{source} ({side})" for side, source in found.items())
        bond = (
            "hold identical signals, in whole or part,"
            if members in overlapping
            else "are of one group, and"
        )
        return UserError(
            f"{one} and {other} {bond} on both sides of the split. Put them on one side, or "
            f"{'remove one' if members in overlapping else 'give them different groups'}."
        )


def _share(members: Sequence[object]) -> int:
    return max(1, round(len(members) * HELD_OUT))
