"""DDP in processes of our own: Lightning's launcher would run the whole command again."""

import os
import socket
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, wait

from gearzoo.runs.job import Job
from gearzoo.runs.workers import LocalWorkers


def on_ranks(count: int, work: Callable[[Job], None], job: Job) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with LocalWorkers(count, fork=False) as pool:
        fits = [pool.submit(_as_rank, work, job, rank, port) for rank in range(count)]
        for fit in wait(fits, return_when=FIRST_EXCEPTION).done:
            fit.result()


def _as_rank(work: Callable[[Job], None], job: Job, rank: int, port: int) -> None:
    os.environ.update(LOCAL_RANK=str(rank), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    work(job)
