"""Progress on standard error: bars on a terminal, and plain lines elsewhere."""

import time
from typing import Self

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)
from rich.text import Text

from gearzoo.training.folder import Row
from gearzoo.training.run import Run

_LINE_SECONDS = 10.0
_console = Console(stderr=True, highlight=False, soft_wrap=True)


def say(line: str) -> None:
    """Print a line above the bars. Nothing in it is taken for markup."""
    _console.print(Text(line))


class Display:
    def __init__(self, total_jobs: int) -> None:
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=_console,
            transient=True,
            refresh_per_second=4,
            disable=not _console.is_interactive,
        )
        self._overall = self._bars.add_task("seeds", total=total_jobs, note="")
        self._tasks: dict[tuple[Run, int], TaskID] = {}
        self._last_line = time.monotonic()
        self._described = ""

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def skip(self, jobs: int) -> None:
        self._bars.advance(self._overall, jobs)

    def run_began(self, run: Run, kept: int) -> None:
        data, counts = run.data, run.data["windows"]
        description = (
            f"Data: {run.config['data']['name']}{' (SIMULATED)' if data['simulated'] else ''}, "
            f"{len(data['classes'])} classes, window {data['window']}, "
            f"channels {data['channels']}; "
            f"{counts['train']} / {counts['val']} / {counts['test']} train / val / test windows\n"
            f"Split: {data['split']}"
        )
        if description != self._described:
            self._described = description
            say(description)
        if kept:
            say(f"{run.name}: keeping {kept} finished seed(s) in {run.folder.path}")
        self.skip(kept)

    def seed_began(self, run: Run, seed: int) -> None:
        if run.folder.seed(seed).last.exists():
            say(f"{run.name} seed {seed}: resuming")
        label = f"{run.name} seed {seed}"
        self._tasks[run, seed] = self._bars.add_task(label, total=max(1, run.epochs), note="")

    def epoch_ended(self, run: Run, seed: int, row: Row) -> None:
        note = f"train loss {row.get('train/loss', 0):.4f}"
        if "val/accuracy" in row:
            note += f", val loss {row['val/loss']:.4f}, val accuracy {row['val/accuracy']:.2%}"
        self._bars.update(self._tasks[run, seed], completed=row["epoch"], note=note)
        if self._bars.disable and time.monotonic() - self._last_line > _LINE_SECONDS:
            self._last_line = time.monotonic()
            say(f"{run.name} seed {seed}: epoch {row['epoch']}/{run.epochs}, {note}")

    def seed_ended(self, run: Run, seed: int) -> None:
        self._bars.remove_task(self._tasks.pop((run, seed)))
        self.skip(1)
        folder, failure = run.folder.seed(seed), run.failures.get(seed)
        if failure == "pruned":
            return
        if failure:
            say(f"{run.name} seed {seed}: FAILED, {failure} (see {folder.error})")
        elif result := folder.result():
            split = "test" if run.test else "val"
            say(
                f"{run.name} seed {seed}: {split} accuracy "
                f"{result['metrics'][f'{split}/accuracy']:.2%}, best epoch {result['best_epoch']} "
                f"of {result['epochs']}, {result['train_seconds']:.1f} s"
            )
