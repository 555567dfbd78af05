"""Executors for jobs on this machine."""

import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import loky
import numpy as np
import psutil

from gearzoo.core.importing import importing
from gearzoo.core.memory import keep_freed_memory

#: Which of its pool's workers this process is. It picks the GPU.
slot = 0
_SEEDS_PER_GPU = 4
_WORKER_BYTES = 2**30
#: For cgroups 2 and 1: the file with the memory limit, and the figure for what cannot be evicted.
_CGROUP_KEYS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def default_jobs(cores_per_job: int, gpus: int) -> int:
    by_memory = free_memory() // _WORKER_BYTES
    by_gpu = _SEEDS_PER_GPU * gpus if gpus else by_memory
    return max(1, int(min(loky.cpu_count() // cores_per_job, by_memory, by_gpu)))


def free_memory(root: Path = Path("/")) -> int:
    """What the machine has free, within the limit of a container or a Slurm job."""
    free, mount = [int(psutil.virtual_memory().available)], root / "sys/fs/cgroup"
    memberships = []
    with suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, place in (line.split(":", 2) for line in memberships):
        for group in (Path(place.lstrip("/")), *Path(place.lstrip("/")).parents):
            with suppress(OSError, ValueError, KeyError):  # No such group, or a limit of "max".
                limit, used = _CGROUP_KEYS[controllers]
                folder = mount / controllers / group
                usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                free.append(int((folder / limit).read_text()) - int(usage[used]))
    return min(free)


class LocalWorkers(Executor):
    """Reused processes that die with their parent. One that crashes fails only its own job.

    At most `capacity` jobs may be unfinished at a time.
    """

    def __init__(self, capacity: int, *, fork: bool = True, idle: float | None = None) -> None:
        self.capacity, self._idle = capacity, idle
        # A fork skips seconds of imports, but is safe only before any threads or CUDA exist.
        fork = fork and sys.platform == "linux" and threading.active_count() == 1
        if fork and (torch := sys.modules.get("torch")):
            fork = torch.get_num_threads() == 1 and not torch.cuda.is_initialized()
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

    def _start(self, number: int, *, fork: bool) -> Any:
        context = multiprocessing.get_context("fork") if fork else None
        return loky.ProcessPoolExecutor(
            1,
            context=context,
            timeout=self._idle,
            initializer=_start_worker,
            initargs=(number, os.getpid()),
        )


class ThisProcess(Executor):
    """Runs each job at once and in this process, where a debugger can reach it."""

    capacity = 1

    def submit(
        self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
    ) -> Future[Any]:
        import torch

        future: Future[Any] = Future()
        threads, states = torch.get_num_threads(), (random.getstate(), np.random.get_state())
        try:
            with torch.random.fork_rng([]):
                future.set_result(function(*arguments, **keywords))
        finally:
            torch.set_num_threads(threads)
            random.setstate(states[0])
            np.random.set_state(states[1])
        return future


def _start_worker(number: int, parent: int) -> None:
    global slot
    slot = number
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    # loky restarts a worker that has grown by 300 MB, which is what mapped recordings look like.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    with importing():
        import_module("gearzoo.training.fit")


def _exit_with(parent: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
