"""Drives runs to their end: feeds the workers, and tells the observers what the folders show."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from gearzoo.config.run import RunConfig
from gearzoo.config.trainer import gpu_count, ranks
from gearzoo.runs.cluster import ClusterWorkers
from gearzoo.runs.job import PRUNED, Failure, Job, Poll
from gearzoo.runs.observer import Observer
from gearzoo.runs.progress import Display
from gearzoo.runs.run import Run
from gearzoo.runs.tracking import Tracker
from gearzoo.runs.workers import LocalWorkers, ThisProcess, default_jobs

_POLL_SECONDS = 0.1
_DIED = Failure("its worker process died; it may have run out of memory", transient=True)


@dataclass(eq=False)
class _Task:
    run: Run
    job: Job
    epochs_told: int = 0
    retried: bool = False


class Scheduler(ExitStack):
    """A context that owns the workers and the observers of one command."""

    def __init__(
        self, config: RunConfig, work: Callable[[Job, Poll], None], total_jobs: int, folder: Path
    ) -> None:
        super().__init__()
        self._work = work
        self._unfinished: dict[Run, int] = {}
        self._queue: deque[_Task] = deque()
        self._running: dict[Future[Failure | None], _Task] = {}
        with ExitStack() as stack:
            self.tracker = stack.enter_context(Tracker(config.wandb, folder))
            stack.callback(self._release_folders)
            self._workers = _start_workers(config, total_jobs)
            stack.enter_context(self._workers)
            # Bars would draw over a debugger's prompt.
            bars = not isinstance(self._workers, ThisProcess)
            self.observers: list[Observer] = [
                stack.enter_context(Display(total_jobs, bars=bars)),
                self.tracker,
            ]
            self.push(stack.pop_all())

    def finish(self, runs: Iterable[Run]) -> None:
        deque(self.drive(runs), maxlen=0)

    def drive(self, runs: Iterable[Run]) -> Iterator[Run]:
        """Yield each run as it finishes. The next is taken from `runs` once a worker is free."""
        waiting, polled = iter(runs), 0.0
        while True:
            for run in [run for run, unfinished in self._unfinished.items() if not unfinished]:
                del self._unfinished[run]
                run.finish()
                for observer in self.observers:
                    observer.run_ended(run)
                yield run
            if len(self._running) < self._workers.capacity:
                if self._queue:
                    self._start(self._queue.popleft())
                    continue
                if (following := next(waiting, None)) is not None:
                    self._admit(following)
                    continue
                if not self._running:
                    return
            ended = wait(self._running, _POLL_SECONDS, FIRST_COMPLETED).done
            if ended or time.monotonic() - polled > _POLL_SECONDS:
                polled = time.monotonic()
                for task in list(self._running.values()):
                    self._relay(task)
            for future in ended:
                self._collect(future)

    def _release_folders(self) -> None:
        for run in self._unfinished:
            run.close()

    def _admit(self, run: Run) -> None:
        jobs = run.open()
        self._unfinished[run] = len(jobs)
        self._queue += [_Task(run, job) for job in jobs]
        kept = sorted(set(run.config.seeds) - {job.seed for job in jobs})
        for observer in self.observers:
            observer.run_began(run, kept)

    def _start(self, task: _Task) -> None:
        if task.run.pruned:
            self._end(task, PRUNED)
            return
        for observer in self.observers:
            observer.seed_began(task.run, task.job.seed)
        onlooker = [lambda: self._relay(task)] if isinstance(self._workers, ThisProcess) else []
        self._running[self._workers.submit(task.job.attempt, self._work, *onlooker)] = task

    def _relay(self, task: _Task) -> None:
        history = task.job.folder.history()
        if len(history) > task.epochs_told:
            task.epochs_told = len(history)
            for observer in self.observers:
                observer.epoch_ended(task.run, task.job.seed, history)

    def _collect(self, future: Future[Failure | None]) -> None:
        task = self._running.pop(future)
        try:
            failure = future.result()
        except Exception as error:
            killed = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
            failure = task.job.failed(error, _DIED if killed else None)
        if failure == _DIED and not task.retried:
            task.retried = True
            self._queue.appendleft(task)
        else:
            self._end(task, failure)

    def _end(self, task: _Task, failure: Failure | None) -> None:
        if failure:
            task.run.failures[task.job.seed] = failure
        self._unfinished[task.run] -= 1
        for observer in self.observers:
            observer.seed_ended(task.run, task.job.seed)


def _start_workers(
    config: RunConfig, total_jobs: int
) -> LocalWorkers | ClusterWorkers | ThisProcess:
    if config.jobs == 0:
        return ThisProcess()
    if config.cluster:
        return ClusterWorkers(config.cluster, config.jobs)
    gpus, count = gpu_count(config.trainer), ranks(config.trainer)
    automatic = 1 if gpus and count > 1 else default_jobs(config.threads * count, gpus)
    return LocalWorkers(max(1, min(config.jobs or automatic, total_jobs)))
