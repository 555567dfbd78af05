"""Executors for jobs: processes on this machine, or a Dask cluster."""

import ctypes
import multiprocessing
import os
import platform
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import cache
from typing import Any

import loky
import psutil
import torch

from gearzoo.errors import UserError, import_extra

#: Which of its pool's workers this process is. It picks the GPU.
slot = 0
_SEEDS_PER_GPU = 4
_WORKER_BYTES = 2**30


def default_jobs(cores_per_job: int, *, gpu: bool) -> int:
    by_memory = psutil.virtual_memory().available // _WORKER_BYTES
    by_gpu = _SEEDS_PER_GPU * torch.cuda.device_count() if gpu else by_memory
    return max(1, int(min(loky.cpu_count() // cores_per_job, by_memory, by_gpu)))


class LocalWorkers(Executor):
    """Reused processes that die with their parent. One that crashes fails only its own job.

    At most `capacity` jobs may be unfinished at a time.
    """

    def __init__(self, capacity: int, *, fork: bool = True) -> None:
        self.capacity = capacity
        # A fork skips seconds of imports, but is safe only before any threads or CUDA exist.
        fork = fork and sys.platform == "linux" and threading.active_count() == 1
        fork = fork and torch.get_num_threads() == 1 and not torch.cuda.is_initialized()
        self._pools = [self._start(number, fork=fork) for number in range(capacity)]
        for pool in self._pools:
            pool.submit(int)  # Starts the process now, before the display and W&B add threads.
        self._busy: dict[int, Future[Any]] = {}

    def submit(
        self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
    ) -> Future[Any]:
        number = next(
            n for n in range(self.capacity) if n not in self._busy or self._busy[n].done()
        )
        try:
            self._busy[number] = self._pools[number].submit(function, *arguments, **keywords)
        except loky.BrokenProcessPool:
            self._pools[number] = self._start(number, fork=False)
            self._busy[number] = self._pools[number].submit(function, *arguments, **keywords)
        return self._busy[number]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for pool in self._pools:
            pool.shutdown(wait=wait, kill_workers=True)

    @staticmethod
    def _start(number: int, *, fork: bool) -> Any:
        context = multiprocessing.get_context("fork") if fork else None
        return loky.ProcessPoolExecutor(
            1, context=context, initializer=_start_worker, initargs=(number, os.getpid())
        )


class ClusterWorkers(Executor):
    """A Dask cluster. A job whose worker dies goes to another, which resumes from its folder."""

    def __init__(self, address: str, jobs: int | None) -> None:
        distributed = import_extra("distributed", "dask")
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at cluster={address} ({error}). "
                "Give the address that `dask scheduler` prints."
            ) from error
        self._jobs = jobs
        self._executor = self._client.get_executor(pure=False)

    @property
    def capacity(self) -> int:
        return self._jobs or max(1, len(self._client.nthreads()))

    def submit(
        self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
    ) -> Future[Any]:
        future: Future[Any] = self._executor.submit(function, *arguments, **keywords)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._client.close()


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each step's buffers to the system, to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def _start_worker(number: int, parent: int) -> None:
    global slot
    slot = number
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
