"""A model's answers on a test, window by window, and the figures that follow by recording."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import DamagedError
from gearzoo.core.files import atomic
from gearzoo.tasks.verdicts import Verdicts, decide, file_outcomes

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Predictions:
    """One row per window."""

    probabilities: NDArray[np.float32]
    labels: Indices
    #: The window's row in the dataset's table, and where in that recording it starts.
    recording: Indices
    start: Indices
    unfamiliar: NDArray[np.bool_]
    #: Recordings of one group, or that share samples, have one number here.
    group: Indices

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            np.savez(partial, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> "Predictions":
        try:
            with np.load(path) as file:
                stored = dict(file)
            # Release 0.1.0 stored neither of these.
            assumed = {
                "unfamiliar": np.zeros(len(stored["labels"]), bool),
                "group": stored["recording"],
            }
            return cls(**assumed | stored)
        except Exception as error:  # Zip, zlib and NumPy each have their own.
            raise DamagedError(path) from error

    @cached_property
    def firsts(self) -> Indices:
        """The first window of each tested recording, in the table's order."""
        return np.unique(self.recording, return_index=True)[1]

    @cached_property
    def verdicts(self) -> Verdicts:
        numbers = np.unique(self.recording, return_inverse=True)[1]
        return decide(self.probabilities, self.unfamiliar, numbers)

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(self.probabilities.argmax(1) == self.labels)

    def file_metrics(self, healthy: int | None) -> dict[str, float]:
        outcomes = file_outcomes(self.verdicts, self.labels[self.firsts], healthy)
        return {name: float(holds[over].mean()) for name, (over, holds) in outcomes.items()}


def accuracy_by_group(
    seeds: Iterable[Predictions], *, balanced: bool, group: Indices | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each group's accuracy on one test, as a mean over the seeds, and its weight in the whole."""
    accuracies = []
    for test in seeds:
        groups = np.unique(test.group if group is None else group, return_inverse=True)[1]
        weights = 1 / np.bincount(test.labels)[test.labels] if balanced else np.ones(len(groups))
        totals = np.bincount(groups, weights)
        accuracies.append(np.bincount(groups, weights * test.right) / totals)
    return np.mean(accuracies, axis=0), totals / totals.sum()
