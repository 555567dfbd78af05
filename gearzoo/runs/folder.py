"""A run's folder, which is its only record: progress, W&B and reports all read it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gearzoo.core.errors import DamagedError
from gearzoo.core.files import is_whole_zip, write_bytes
from gearzoo.runs.records import SeedResult, Summary, read_record
from gearzoo.tasks.predictions import Predictions

#: One epoch's metrics.
Epoch = dict[str, float]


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
    def predictions_file(self) -> Path:
        return self.path / "predictions.npz"

    @property
    def error(self) -> Path:
        return self.path / "error.txt"

    def history(self) -> list[Epoch]:
        return read_record(self.history_file, list[Epoch]) if self.history_file.exists() else []

    def result(self) -> SeedResult:
        return read_record(self.result_file, SeedResult)

    def predictions(self) -> Predictions:
        return Predictions.load(self.predictions_file)

    @property
    def is_trained(self) -> bool:
        return self.result_file.exists() and self.best.exists()

    def is_done(self, *, tested: bool) -> bool:
        """A seed from an earlier release is done once it has been scored by today's metrics too."""
        if not self.is_trained or (tested and not self.predictions_file.exists()):
            return False
        return {"val/nll", *["test/file_accuracy"] * tested} <= self.result()["metrics"].keys()

    def drop_damaged(self) -> list[Path]:
        """Delete the files that are not whole, so that they are made again, and return them."""
        archives = (self.best, self.last, self.predictions_file)
        damaged = [path for path in archives if path.exists() and not is_whole_zip(path)]
        readers: dict[Path, Callable[[], object]] = {
            self.result_file: self.result,
            self.history_file: self.history,
        }
        for path, read in readers.items():
            try:
                if path.exists():
                    read()
            except DamagedError:
                damaged.append(path)
        for path in damaged:
            path.unlink()
        if self.history_file in damaged:
            self.result_file.unlink(missing_ok=True)
        return damaged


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
    def files_table(self) -> Path:
        return self.path / "files.csv"

    @property
    def model(self) -> Path:
        return self.path / "model.ckpt"

    @property
    def stop_file(self) -> Path:
        """While this exists, the run's seeds give up at their next step. A sweep prunes by it."""
        return self.path / "pruned"

    def seed(self, seed: int) -> SeedFolder:
        return SeedFolder(self.path / f"seed-{seed}")

    def summary(self) -> Summary:
        return read_record(self.summary_file, Summary)

    def earlier_summary(self) -> Summary | None:
        with suppress(DamagedError, FileNotFoundError):
            return self.summary()
        return None

    def publish(self, seed: int) -> None:
        """Make this seed's checkpoint the run's model."""
        if not is_whole_zip(self.seed(seed).best):
            raise DamagedError(self.seed(seed).best)
        write_bytes(self.model, self.seed(seed).best.read_bytes())

    def restore(self, seed: int) -> None:
        """Give a seed its checkpoint back, if the run's model is a whole copy of it."""
        summary, folder = self.earlier_summary(), self.seed(seed)
        if summary and summary.get("best_seed") == seed and is_whole_zip(self.model):
            size = folder.result()["checkpoint_bytes"] if folder.result_file.exists() else None
            if size == self.model.stat().st_size:
                write_bytes(folder.best, self.model.read_bytes())
