"""Which samples train, validate and test. Splitting comes before windowing, so none is shared."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gearzoo.data.corpus import Corpus
from gearzoo.data.recording import SPLITS, Recording, Split, condition_text
from gearzoo.data.windows import Span
from gearzoo.errors import UserError, unknown

#: The share of a class that tests, and the share of the rest that validates.
HELD_OUT = 0.2


@dataclass
class Partition:
    """Spans by split, built one recording at a time."""

    corpus: Corpus
    window: int
    spans: dict[Split, list[Span]] = field(default_factory=lambda: {s: [] for s in SPLITS})
    description: str = ""

    def whole(self, recordings: Sequence[int], split: Split) -> None:
        self.spans[split] += [Span(r, 0, self.corpus.lengths[r]) for r in recordings]

    def can_cut(self, recording: int, tails: int = 1) -> bool:
        return self.corpus.lengths[recording] >= (tails + 1) * self.window

    def by_time(self, recording: int, *tails: Split) -> None:
        """Train on the beginning, and give the end to `tails`, in order."""
        stop = self.corpus.lengths[recording]
        if not self.can_cut(recording, len(tails)):
            raise UserError(
                f"{self.corpus.sources[recording]} must be cut by time, and its {stop} samples "
                f"are too few for {len(tails) + 1} windows of {self.window}. "
                "Add recordings of its class, or lower data.window."
            )
        for split in reversed(tails):
            start = stop - max(self.window, int(stop * HELD_OUT))
            self.spans[split].append(Span(recording, start, stop))
            stop = start
        self.spans["train"].append(Span(recording, 0, stop))

    def train_and_validate(self, recordings: Sequence[int], *, by_time: bool) -> None:
        """Validate on the end of each recording, or else on some whole ones."""
        if len(recordings) == 1 or (by_time and all(map(self.can_cut, recordings))):
            for recording in recordings:
                self.by_time(recording, "val")
        elif recordings:
            self.whole(recordings[: _share(recordings)], "val")
            self.whole(recordings[_share(recordings) :], "train")


def hold_out_recordings(
    recordings: Sequence[Recording], corpus: Corpus, window: int, seed: int
) -> Partition:
    """Test on whole recordings: those marked `test`, or else a fifth of each class."""
    partition = Partition(corpus, window)
    if any(recording.split for recording in recordings):
        sides = [recording.split or "train" for recording in recordings]
        _assign(partition, recordings, sides, seed)
        partition.description = "held-out recordings: those marked test"
        return partition
    cut_classes = []
    for label, members in _shuffled_classes(recordings, seed).items():
        if len(members) == 1:
            partition.by_time(members[0], "val", "test")
            cut_classes.append(label)
        else:
            partition.whole(members[: _share(members)], "test")
            partition.train_and_validate(members[_share(members) :], by_time=len(members) < 5)
    partition.description = "held-out recordings, a fifth of each class"
    if cut_classes:
        others = len(cut_classes) < len({recording.label for recording in recordings})
        partition.description = (
            f"{'held-out recordings, but ' if others else ''}cut by time for the classes with "
            f"one recording ({', '.join(cut_classes)})"
        )
    return partition


def hold_out_condition(
    recordings: Sequence[Recording],
    corpus: Corpus,
    window: int,
    seed: int,
    condition: str,
    holdout: str | None,
) -> Partition:
    """Test on one value of a condition. Validation comes from the other values only."""
    values = [recording.condition(condition) for recording in recordings]
    if None in values:
        source = corpus.sources[values.index(None)]
        raise UserError(f"{source} has no value for '{condition}'. Fill it in, or leave it out.")
    choices = sorted({str(value) for value in values})
    if holdout is None:
        raise UserError(
            f"data.protocol={condition} needs data.holdout, one of: {', '.join(choices)}."
        )
    if condition_text(holdout) not in choices:
        raise UserError(
            f"{unknown('data.holdout', holdout, choices)} "
            f"The held-out {condition} must be among the selected ones."
        )
    if len(choices) == 1:
        raise UserError(f"Only {condition} {holdout} is selected. Select another one to train on.")
    partition = Partition(corpus, window, description=f"held-out {condition} {holdout}")
    sides: list[Split] = ["test" if v == condition_text(holdout) else "train" for v in values]
    _assign(partition, recordings, sides, seed)
    return partition


def check_duplicates(
    recordings: Sequence[Recording], corpus: Corpus, sides: dict[int, set[Split]]
) -> None:
    """Refuse identical recordings under two labels, or on two sides of the split."""
    seen: dict[str, int] = {}
    for index, content in enumerate(corpus.digests):
        twin = seen.setdefault(content, index)
        pair = f"{corpus.sources[twin]} and {corpus.sources[index]} hold identical signals"
        if recordings[twin].label != recordings[index].label:
            raise UserError(f"{pair} under two labels. Remove the one that is wrong.")
        if twin != index and len(sides[twin] | sides[index]) > 1:
            raise UserError(f"{pair} on both sides of the split. Remove one of them.")


def _assign(
    partition: Partition, recordings: Sequence[Recording], sides: list[Split], seed: int
) -> None:
    for members in _shuffled_classes(recordings, seed).values():
        marked = {split: [r for r in members if sides[r] == split] for split in SPLITS}
        partition.whole(marked["test"], "test")
        if marked["val"]:
            partition.whole(marked["val"], "val")
            partition.whole(marked["train"], "train")
        else:
            partition.train_and_validate(marked["train"], by_time=True)


def _shuffled_classes(recordings: Sequence[Recording], seed: int) -> dict[str, list[int]]:
    members = defaultdict(list)
    for index, recording in enumerate(recordings):
        members[recording.label].append(index)
    generator = np.random.default_rng(seed)
    return {label: generator.permutation(found).tolist() for label, found in members.items()}


def _share(recordings: Sequence[int]) -> int:
    return max(1, round(len(recordings) * HELD_OUT))
