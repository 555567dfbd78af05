"""Which recordings must stay together: those that share samples, and those of one group."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass

from gearzoo.core.errors import UserError
from gearzoo.core.names import name_key
from gearzoo.data.corpus import Corpus
from gearzoo.data.recording import Recording


@dataclass(frozen=True, eq=False)
class Stretch:
    """Recordings that overlap, laid on one time axis. Most hold a single recording."""

    #: For each recording, where it starts.
    starts: dict[int, int]
    length: int


@dataclass(frozen=True, eq=False)
class Unit:
    """What a split never parts."""

    stretches: list[Stretch]
    labels: set[str]

    @property
    def recordings(self) -> list[int]:
        return [recording for stretch in self.stretches for recording in stretch.starts]


def find_units(table: Sequence[Recording], corpus: Corpus, numbers: Set[int]) -> list[Unit]:
    """Of these recordings, in the order of their first ones."""
    _check_labels(table, corpus)
    stretches = []
    for starts in connected(len(table), corpus.overlaps):
        if not (starts := {r: start for r, start in starts.items() if r in numbers}):
            continue
        first = min(starts.values())
        starts = {recording: start - first for recording, start in sorted(starts.items())}
        stretches.append(Stretch(starts, max(at + corpus.lengths[r] for r, at in starts.items())))
    founders: dict[str, int] = {}
    links = [
        (founders.setdefault(name_key(str(group)), number), number, 0)
        for number, stretch in enumerate(stretches)
        for recording in stretch.starts
        if (group := table[recording].group) is not None
    ]
    members = ([stretches[n] for n in sorted(found)] for found in connected(len(stretches), links))
    return [Unit(found, {table[r].label for s in found for r in s.starts}) for found in members]


def sharing_note(units: Sequence[Unit], corpus: Corpus) -> str | None:
    shared = [s for unit in units for s in unit.stretches if len(s.starts) > 1]
    if not shared:
        return None
    one, other, *_ = shared[0].starts
    return (
        f"{sum(len(stretch.starts) for stretch in shared)} recordings are copies or share samples, "
        f"such as {corpus.sources[one]} and {corpus.sources[other]}. What they share stays on one "
        "side of the split."
    )


def connected(count: int, links: Sequence[tuple[int, int, int]]) -> list[dict[int, int]]:
    """The connected sets of `range(count)`, each member with its offset from the first."""
    neighbours = defaultdict(list)
    for one, other, offset in links:
        neighbours[one].append((other, offset))
        neighbours[other].append((one, -offset))
    sets, placed = [], set[int]()
    for first in range(count):
        if first not in placed:
            found, waiting = {first: 0}, [first]
            for member in waiting:
                for other, offset in neighbours[member]:
                    if other not in found:
                        found[other] = found[member] + offset
                        waiting.append(other)
            sets.append(found)
            placed |= found.keys()
    return sets


def _check_labels(table: Sequence[Recording], corpus: Corpus) -> None:
    for one, other, offset in corpus.overlaps:
        whole = offset == 0 and corpus.lengths[one] == corpus.lengths[other]
        same_rate = corpus.facts.rates[one] == corpus.facts.rates[other]
        labels = {table[one].label, table[other].label} - {""}
        if whole and same_rate and len(labels) > 1:
            raise UserError(
                f"{corpus.sources[one]} and {corpus.sources[other]} hold identical signals under "
                "two labels. Remove the one that is wrong."
            )
