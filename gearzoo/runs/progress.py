"""Progress on standard error: bars on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Sequence
from typing import Self

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

from gearzoo.core.terminal import LINE_SECONDS, console, say
from gearzoo.runs.folder import Epoch
from gearzoo.runs.job import PRUNED
from gearzoo.runs.observer import Observer
from gearzoo.runs.run import Run


class Display(Observer):
    def __init__(self, total_jobs: int, *, bars: bool) -> None:
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not (bars and console.is_interactive),
        )
        self._overall = self._bars.add_task("seeds", total=total_jobs, note="")
        self._tasks: dict[tuple[Run, int], TaskID] = {}
        self._last_line = time.monotonic()
        self._said = set[str]()

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def run_began(self, run: Run, kept: Sequence[int]) -> None:
        source = f"{run.config.data.name}{' (SIMULATED)' if run.data['simulated'] else ''}"
        for line in (f"Data: {source}, {run.narration[0]}", *run.narration[1:]):
            if line not in self._said:
                self._said.add(line)
                say(line)
        if kept:
            say(f"{run.name}: keeping {len(kept)} finished seed(s) in {run.folder.path}")
        self._bars.advance(self._overall, len(kept))

    def seed_began(self, run: Run, seed: int) -> None:
        label = f"{run.name} seed {seed}"
        if run.folder.seed(seed).last.exists():
            say(f"{label}: resuming")
        if (run, seed) not in self._tasks:
            self._tasks[run, seed] = self._bars.add_task(
                label, total=max(1, run.config.epochs), note=""
            )

    def epoch_ended(self, run: Run, seed: int, history: list[Epoch]) -> None:
        row = history[-1]
        note = f"train loss {row.get('train/loss', 0):.4f}"
        if "val/accuracy" in row:
            note += f", val loss {row['val/loss']:.4f}, val accuracy {row['val/accuracy']:.2%}"
        self._bars.update(self._tasks[run, seed], completed=row["epoch"], note=note)
        if self._bars.disable and time.monotonic() - self._last_line > LINE_SECONDS:
            self._last_line = time.monotonic()
            say(f"{run.name} seed {seed}: epoch {row['epoch']}/{run.config.epochs}, {note}")

    def seed_ended(self, run: Run, seed: int) -> None:
        if (run, seed) in self._tasks:
            self._bars.remove_task(self._tasks.pop((run, seed)))
        self._bars.advance(self._overall)
        folder, failure = run.folder.seed(seed), run.failures.get(seed)
        if failure and failure != PRUNED:
            details = f" (see {folder.error})" if folder.error.exists() else ""
            say(f"{run.name} seed {seed}: FAILED, {failure.reason}{details}")
        elif not failure:
            result, split = folder.result(), "test" if run.test else "val"
            say(
                f"{run.name} seed {seed}: {split} accuracy "
                f"{result['metrics'][f'{split}/accuracy']:.2%}, best epoch {result['best_epoch']} "
                f"of {result['epochs']}, {result['train_seconds']:.1f} s"
            )
