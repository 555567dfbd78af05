"""A run's folder, which is its only record: progress, W&B and reports all read it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gearzoo.config import Tree, flatten
from gearzoo.errors import UserError
from gearzoo.files import read_json, remove_partials, write_json

FORMAT = 1
Row = dict[str, float]


@dataclass(frozen=True)
class SeedFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "best.ckpt"

    @property
    def last(self) -> Path:
        """Where an unfinished fit resumes from."""
        return self.path / "last.ckpt"

    @property
    def history_file(self) -> Path:
        return self.path / "history.json"

    @property
    def result_file(self) -> Path:
        return self.path / "result.json"

    @property
    def predictions(self) -> Path:
        return self.path / "predictions.npz"

    @property
    def error(self) -> Path:
        return self.path / "error.txt"

    def history(self) -> list[Row]:
        """One row of metrics per finished epoch."""
        return read_json(self.history_file) if self.history_file.exists() else []

    def result(self) -> Tree | None:
        return read_json(self.result_file) if self.result_file.exists() else None

    def is_done(self, *, tested: bool) -> bool:
        result = self.result()
        return result is not None and self.best.exists() and (not tested or "confusion" in result)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def summary_file(self) -> Path:
        return self.path / "summary.json"

    @property
    def model(self) -> Path:
        return self.path / "model.ckpt"

    @property
    def stop_file(self) -> Path:
        """While this exists, the run's seeds give up at their next step. A sweep prunes by it."""
        return self.path / "pruned"

    def seed(self, seed: int) -> SeedFolder:
        return SeedFolder(self.path / f"seed-{seed}")

    def summary(self) -> Tree:
        return read_versioned(self.summary_file)


def read_versioned(path: Path) -> Tree:
    try:
        content: Tree = read_json(path)
        version = int(content["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged or not gearzoo's. Choose another folder.") from error
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, from a newer gearzoo. Upgrade gearzoo.")
    return content


@contextmanager
def claim(path: Path, kind: str, identity: Tree, reserved: tuple[str, ...]) -> Iterator[str]:
    """Hold a folder for one config, and yield the id that it keeps for life.

    `KIND.json` records the config's identity. `reserved` globs what would be overwritten.
    """
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock", thread_local=False)
        lock.acquire(timeout=3)  # A killed command's workers may hold it a moment longer.
    except Timeout as error:
        raise UserError(
            f"Another gearzoo command is working in '{path}'. Wait for it, or set another output."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot write to '{path}' ({error}). Set another output.") from error
    try:
        record = path / f"{kind}.json"
        if record.exists():
            _check_identity(path, read_versioned(record)["identity"], identity)
        elif clash := _first_match(path, (*reserved, "run.json", "sweep.json", "benchmark.json")):
            raise UserError(
                f"'{path}' already holds other work ({clash.name}). Set another output."
            )
        else:
            write_json(record, {"format": FORMAT, "id": uuid.uuid4().hex, "identity": identity})
        remove_partials(path)
        yield read_json(record)["id"]
    finally:
        lock.release()


def _first_match(path: Path, patterns: tuple[str, ...]) -> Path | None:
    return next((found for pattern in patterns for found in path.glob(pattern)), None)


def _check_identity(path: Path, stored: Tree, wanted: Tree) -> None:
    there, here = flatten(stored), flatten(wanted)
    # A key that only one side has is an option that a later release added, except in `trainer`
    # and `parameters`, which list only what was set.
    sparse = [
        k for k in there.keys() ^ here.keys() if {"trainer", "parameters"} & set(k.split("."))
    ]
    changed = [k for k in here if k in there and there[k] != here[k]] + sorted(sparse)
    if changed:
        differences = "; ".join(
            _difference(key, there.get(key), here.get(key)) for key in changed[:4]
        )
        raise UserError(
            f"'{path}' holds a different config ({differences}). "
            "Set another output, or delete that folder."
        )


def _difference(key: str, there: Any, here: Any) -> str:
    if key.endswith(("fingerprint", "code")):
        return f"the {key.rpartition('.')[2].replace('_', ' ')} has changed"
    return f"{key} is {there} there and {here} here"
