"""What the scheduler tells the display, W&B and a sweep's pruner."""

from collections.abc import Sequence

from gearzoo.runs.folder import Epoch
from gearzoo.runs.run import Run


class Observer:
    def run_began(self, run: Run, kept: Sequence[int]) -> None:
        """`kept` are the seeds that an earlier command finished."""

    def seed_began(self, run: Run, seed: int) -> None:
        """A seed that is tried again begins twice."""

    def epoch_ended(self, run: Run, seed: int, history: list[Epoch]) -> None:
        """Several epochs may end between two calls."""

    def seed_ended(self, run: Run, seed: int) -> None:
        """A failure is in `run.failures` by now."""

    def run_ended(self, run: Run) -> None:
        """Its summary is written by now."""
