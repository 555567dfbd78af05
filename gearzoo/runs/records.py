"""What runs store, as typed JSON. They are dictionaries, since `gearzoo.train` returns them."""

from functools import cache
from pathlib import Path
from typing import Any, NotRequired, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from gearzoo.core.charts import Diagnostics
from gearzoo.core.errors import DamagedError, UserError
from gearzoo.core.files import read_json
from gearzoo.core.spec import DataSummary
from gearzoo.core.statistics import Statistic

FORMAT = 1
Record = TypeVar("Record")


class SeedResult(TypedDict):
    seed: int
    metrics: dict[str, float]
    epochs: int
    best_epoch: int
    train_seconds: float
    parameters: int
    device: str
    diagnostics: Diagnostics
    checkpoint_bytes: int
    optimizer: NotRequired[str]
    #: What its method had to say.
    remark: NotRequired[str]
    #: Of the libraries that trained this seed.
    versions: NotRequired[dict[str, str]]
    # A tested seed has these.
    accuracy_by: NotRequired[dict[str, dict[str, float]]]
    confusion: NotRequired[list[list[int]]]


class FileResult(TypedDict):
    """A tested recording. The diagnosis is `model.ckpt`'s."""

    file: str
    label: str
    diagnosis: str
    confidence: float
    seeds_right: int
    seeds: int
    conditions: dict[str, str]


class Summary(TypedDict):
    format: int
    name: str
    model: str
    seeds: list[int]
    #: Why each failed seed failed.
    failed: dict[str, str]
    metrics: dict[str, Statistic]
    data: DataSummary
    versions: dict[str, str]
    output: str
    # These need a finished seed.
    best_seed: NotRequired[int]
    parameters: NotRequired[float]
    checkpoint_bytes: NotRequired[float]
    train_seconds: NotRequired[float]
    epochs: NotRequired[float]
    device: NotRequired[str]
    names_components: NotRequired[bool]
    method: NotRequired[str]
    remarks: NotRequired[list[str]]
    # These need a test.
    confusion: NotRequired[list[list[int]]]
    tested_files: NotRequired[int]
    #: Those that some seed got wrong, the worst first.
    wrong_files: NotRequired[list[FileResult]]
    at_chance: NotRequired[bool]


class FoldsSummary(TypedDict):
    format: int
    name: str
    model: str
    protocol: str
    folds: list[Summary]
    failed: dict[str, str]
    #: Over the folds' means. Empty while a fold has no finished seed.
    metrics: dict[str, Statistic]
    #: The holdout of the fold with the lowest balanced accuracy.
    worst: str | None
    output: str


class FolderRecord(TypedDict):
    """`run.json` and its like."""

    format: int
    id: str
    identity: dict[str, Any]
    #: A sweep's. One that has none goes by the rules of release 0.1.0.
    objective: NotRequired[str]
    #: The edition of the shipped experiments' `for_model` settings that it began under. True is 1.
    for_model: NotRequired[int]


def read_record(path: Path, kind: type[Record]) -> Record:
    content = read_json(path)
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UserError(f"{path} has format {version}, from a newer gearzoo. Upgrade gearzoo.")
    try:
        _schema(kind).validate_python(content)  # type: ignore[arg-type]
    except ValidationError as error:
        raise DamagedError(path) from error
    return cast(Record, content)


@cache
def _schema(kind: type) -> TypeAdapter[object]:
    return TypeAdapter(kind)
