"""The diagnosis of a whole recording, from its windows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNFAMILIAR = "unfamiliar"


@dataclass(frozen=True)
class Verdicts:
    """One row per recording."""

    probabilities: NDArray[np.float64]
    unfamiliar: NDArray[np.bool_]

    @property
    def nearest(self) -> NDArray[np.int64]:
        return np.asarray(self.probabilities.argmax(1))

    @property
    def confidence(self) -> NDArray[np.float64]:
        return np.where(self.unfamiliar, 0.0, self.probabilities.max(1))

    def says(self, labels: NDArray[np.int64] | int) -> NDArray[np.bool_]:
        return np.asarray((self.nearest == labels) & ~self.unfamiliar)

    def names(self, classes: Sequence[str]) -> list[str]:
        pairs = zip(self.nearest.tolist(), self.unfamiliar.tolist())
        return [UNFAMILIAR if strange else classes[nearest] for nearest, strange in pairs]


def decide(
    probabilities: NDArray[np.floating], unfamiliar: NDArray[np.bool_], recording: NDArray[np.int64]
) -> Verdicts:
    """The familiar windows' mean probabilities decide, unless most windows are unfamiliar.

    `recording` numbers each window's recording from 0, without gaps.
    """
    mostly = np.bincount(recording, unfamiliar) > np.bincount(recording) / 2
    counted = unfamiliar == mostly[recording]
    sums = [np.bincount(recording, counted * column) for column in np.nan_to_num(probabilities).T]
    return Verdicts(np.stack(sums, 1) / np.bincount(recording, counted)[:, None], mostly)


def file_outcomes(
    verdicts: Verdicts, labels: NDArray[np.int64], healthy: int | None
) -> dict[str, tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
    """For each figure by file: the recordings that it is over, and for which of all it holds."""
    outcomes = {"test/file_accuracy": (np.ones(len(labels), bool), verdicts.says(labels))}
    if healthy is not None:
        outcomes["test/false_alarms"] = labels == healthy, ~verdicts.says(healthy)
        outcomes["test/missed_faults"] = labels != healthy, verdicts.says(healthy)
    return {name: outcome for name, outcome in outcomes.items() if outcome[0].any()}
