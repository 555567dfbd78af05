"""Hyperband as W&B's server runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gearzoo.config.schema import Count
from gearzoo.core.errors import UserError


@dataclass(frozen=True)
class Hyperband:
    type: Literal["hyperband"]
    min_iter: Count | None = None
    max_iter: Count | None = None
    s: Count | None = None
    eta: Count = 3
    strict: bool = False

    def __post_init__(self) -> None:
        given = tuple(map(bool, (self.min_iter, self.max_iter, self.s)))
        if self.eta < 2 or given not in ((True, False, False), (False, True, True)):
            raise UserError(
                "early_terminate takes min_iter, or max_iter with s, and an eta above 1."
            )

    @property
    def checks(self) -> list[int]:
        """The steps, counted from 0, at which trials are compared."""
        if self.min_iter:
            return [self.min_iter * self.eta**n for n in range(32)]
        steps = ((self.max_iter or 0) // self.eta**n for n in range(self.s or 0, 0, -1))
        return [step for step in steps if step]

    def stops(self, costs: Sequence[float], trials: Sequence[Sequence[float]]) -> bool:
        """Whether a trial is not among the best `n // eta + 1` of the n that passed its last check.

        Lower costs are better, and `trials` includes this one.
        """
        if not (passed := [step for step in self.checks if step < len(costs)]):
            return False
        rivals = sorted(other[passed[-1]] for other in trials if len(other) > passed[-1])
        return (costs[passed[-1]] if self.strict else min(costs)) > rivals[len(rivals) // self.eta]
