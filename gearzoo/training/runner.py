"""Drives runs to their end: feeds the workers, and relays progress to the display and W&B."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from pathlib import Path

from gearzoo.config import Tree
from gearzoo.files import write_text
from gearzoo.training import settings
from gearzoo.training.job import Job, run_job
from gearzoo.training.progress import Display
from gearzoo.training.run import Run
from gearzoo.training.tracking import Tracker
from gearzoo.training.workers import ClusterWorkers, LocalWorkers, default_jobs

_POLL_SECONDS = 0.1


class Runner(ExitStack):
    """A context that owns the workers, the display and the tracker of one command."""

    def __init__(self, config: Tree, total_jobs: int, folder: Path) -> None:
        super().__init__()
        self._open: dict[Run, int] = {}
        self._queue: deque[tuple[Run, Job]] = deque()
        self._running: dict[Future[str | None], tuple[Run, Job]] = {}
        self._epochs_seen: dict[Future[str | None], int] = {}
        with ExitStack() as stack:
            self.tracker = stack.enter_context(Tracker(config["wandb"], folder))
            stack.callback(self._release_folders)
            self._workers = _start_workers(config, total_jobs)
            stack.enter_context(self._workers)
            self.display = stack.enter_context(Display(total_jobs))
            self.push(stack.pop_all())

    def drive(
        self, runs: Iterable[Run], on_epoch: Callable[[Run], None] = lambda run: None
    ) -> Iterator[Run]:
        """Yield each run as it finishes. The next is taken from `runs` once a worker is free."""
        waiting, polled = iter(runs), 0.0
        while True:
            for run in [run for run, unfinished in self._open.items() if not unfinished]:
                del self._open[run]
                run.finish()
                self.tracker.run_ended(run)
                yield run
            if len(self._running) < self._workers.capacity:
                if self._queue:
                    self._start(*self._queue.popleft())
                    continue
                if (following := next(waiting, None)) is not None:
                    self._admit(following)
                    continue
                if not self._running:
                    return
            ended = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done
            if ended or time.monotonic() - polled > _POLL_SECONDS:
                polled = time.monotonic()
                for future in list(self._running):
                    self._relay(future, on_epoch)
            for future in ended:
                self._end(future)

    def _release_folders(self) -> None:
        for run in self._open:
            run.close()

    def _admit(self, run: Run) -> None:
        jobs = run.open()
        self._open[run] = len(jobs)
        self._queue += [(run, job) for job in jobs]
        kept = set(run.seeds) - {job.seed for job in jobs}
        self.display.run_began(run, len(kept))
        for seed in sorted(kept):
            self.tracker.seed_ended(run, seed)

    def _start(self, run: Run, job: Job) -> None:
        if run.pruned:
            run.failures[job.seed] = "pruned"
            self._open[run] -= 1
            self.display.skip(1)
            return
        self.display.seed_began(run, job.seed)
        self._running[self._workers.submit(run_job, job)] = run, job

    def _relay(self, future: Future[str | None], on_epoch: Callable[[Run], None]) -> None:
        run, job = self._running[future]
        history = job.folder.history()
        if len(history) > self._epochs_seen.get(future, 0):
            self._epochs_seen[future] = len(history)
            self.display.epoch_ended(run, job.seed, history[-1])
            self.tracker.epoch_ended(run, job.seed, history)
            on_epoch(run)

    def _end(self, future: Future[str | None]) -> None:
        run, job = self._running.pop(future)
        self._epochs_seen.pop(future, None)
        try:
            failure = future.result()
        except Exception as error:
            failure = "its worker process died; it may have run out of memory"
            write_text(job.folder.error, f"{failure}\n\n{type(error).__name__}: {error}\n")
        if failure:
            run.failures[job.seed] = failure
        self._open[run] -= 1
        self.display.seed_ended(run, job.seed)
        self.tracker.seed_ended(run, job.seed)


def _start_workers(config: Tree, total_jobs: int) -> LocalWorkers | ClusterWorkers:
    if config["cluster"]:
        return ClusterWorkers(config["cluster"], config["jobs"])
    gpu, ranks = settings.uses_gpu(config), settings.ranks(config)
    automatic = 1 if gpu and ranks > 1 else default_jobs(config["threads"] * ranks, gpu=gpu)
    return LocalWorkers(max(1, min(config["jobs"] or automatic, total_jobs)))
