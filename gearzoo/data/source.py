"""A table of recordings as one model reads it: by time or by angle, with or without kinematics."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.core.provenance import Provenance
from gearzoo.core.spec import DataSpec
from gearzoo.data import seen
from gearzoo.data.corpus import Corpus, check_length, load_corpus
from gearzoo.data.kinematics import Kinematics, load_shafts, order_table
from gearzoo.data.order_tracking import track
from gearzoo.data.recording import Recording
from gearzoo.data.selection import Selection
from gearzoo.data.shafts import Motion, Shaft
from gearzoo.data.windows import Indices, Span


@dataclass(frozen=True)
class Source:
    table: Sequence[Recording]
    selection: Selection
    motion: Motion
    window: int
    #: With order tracking, the turns in a window.
    turns: float | None

    @cached_property
    def timed(self) -> Corpus:
        return load_corpus(self.table, self.selection)

    @cached_property
    def corpus(self) -> Corpus:
        """What windows are cut from."""
        corpus = (
            track(self.timed, self.shafts, self.window / self.turns) if self.turns else self.timed
        )
        for source, length in zip(corpus.sources, corpus.lengths):
            check_length(source, length, self.window, self.turns)
        return corpus

    @cached_property
    def shafts(self) -> list[Shaft]:
        return load_shafts(self.table, self.selection, self.motion, self.timed.sample_rate)

    @cached_property
    def speeds(self) -> NDArray[np.float32]:
        """Each recording's rpm, or 0 where it is not known."""
        stated = [row.rpm or self.motion.rpm or 0 for row in self.table]
        if not all(stated) and (self.timed.facts.set_aside or self.motion.tachometer is not None):
            with suppress(UserError):
                stated = [shaft.mean_rpm for shaft in self.shafts]
        return np.array(stated, np.float32)

    def kinematics(self, spec: DataSpec, required: Sequence[str] | None) -> Kinematics | None:
        """For a model that requires these orders. One that takes no kinematics gives None."""
        if required is None:
            return None
        orders = order_table(self.table, self.motion, spec.orders, required)
        return Kinematics(spec, self.shafts, orders, self.corpus.offsets)

    # What was seen is recognised by time, where a copy has the very same samples.

    def remember(self, reach: Indices) -> Provenance:
        """`reach` is, for each recording, the sample of the corpus up to which it was seen."""
        if self.turns:
            ends = (s.seconds_at(n * self.turns / self.window) for s, n in zip(self.shafts, reach))
            reach = np.ceil(np.fromiter(ends, float) * (self.timed.sample_rate or 1)).astype(
                np.int64
            )
        return seen.remember(self.timed, reach)

    def unseen(self, provenance: Provenance, aliases: Sequence[str]) -> list[Span]:
        spans = seen.unseen_spans(self.timed, provenance, aliases)
        return [self._by_angle(span, self.turns) for span in spans] if self.turns else spans

    def _by_angle(self, span: Span, turns: float) -> Span:
        seconds = np.array(span[1:]) / (self.timed.sample_rate or 1)
        start, stop = np.ceil(self.shafts[span.recording].turns_at(seconds) * self.window / turns)
        return Span(span.recording, int(start), min(int(stop), self.corpus.lengths[span.recording]))
