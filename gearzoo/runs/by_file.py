"""`files.csv`: how each tested recording was diagnosed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gearzoo.core import files
from gearzoo.core.tables import Row, to_csv
from gearzoo.data.module import VibrationData
from gearzoo.data.recording import short_titles
from gearzoo.runs.folder import SeedFolder
from gearzoo.runs.records import FileResult


@dataclass(frozen=True)
class Listing:
    """What a run keeps of its dataset's table."""

    titles: list[str]
    classes: tuple[str, ...]
    conditions: dict[str, list[str]]

    @classmethod
    def of(cls, data: VibrationData) -> "Listing":
        return cls(short_titles(data.table), data.spec.classes, data.condition_values)

    def results(self, seeds: Mapping[int, SeedFolder], best: int) -> list[FileResult]:
        shown = seeds[best].predictions()
        recordings, labels = shown.recording[shown.firsts], shown.labels[shown.firsts]
        right = np.sum([f.predictions().verdicts.says(labels) for f in seeds.values()], axis=0)
        columns = recordings, labels, shown.verdicts.names(self.classes), shown.verdicts.confidence
        return [
            {
                "file": self.titles[recording],
                "label": self.classes[label],
                "diagnosis": diagnosis,
                "confidence": round(float(confidence), 6),
                "seeds_right": int(count),
                "seeds": len(seeds),
                "conditions": {name: values[recording] for name, values in self.conditions.items()},
            }
            for recording, label, diagnosis, confidence, count in zip(*columns, right)
        ]


def flat(result: FileResult) -> Row:
    own = {key: value for key, value in result.items() if key != "conditions"}
    conditions = result["conditions"].items()
    return own | {f"condition {name}" if name in own else name: _cell(v) for name, v in conditions}


def check_replaceable(path: Path) -> None:
    files.check_replaceable(path, "a table of files", files.begins_with("file,label,diagnosis,"))


def write(path: Path, results: Sequence[FileResult]) -> None:
    files.write_text(path, to_csv([flat(result) for result in results]))


def _cell(text: str) -> str | float:
    """A number that is spelled plainly stays a number, in a spreadsheet and in W&B."""
    for kind in (int, float):
        try:
            if str(number := kind(text)) == text and text[-1].isdigit():
                return number
        except ValueError:
            continue
    return text
