"""A Dask cluster as an executor.

Each job runs in a child of its Dask worker. There the mapped corpus does not count against the
worker's memory limit, a job can be killed when its command stops, and DDP can start its ranks.
"""

import multiprocessing
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from typing import Any

import cloudpickle

from gearzoo.core.errors import UserError, import_extra
from gearzoo.runs.workers import LocalWorkers

_CHECK_SECONDS, _IDLE_SECONDS = 0.2, 120
#: For each thread of a Dask worker: its child, and the command that the child serves.
_thread = threading.local()


class ClusterWorkers(Executor):
    """A job whose worker dies goes to another, which resumes from its folder."""

    def __init__(self, address: str, jobs: int | None) -> None:
        distributed = import_extra("distributed", "dask")
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at cluster={address} ({error}). "
                "Give the address that `dask scheduler` prints."
            ) from error
        self._jobs, self._command = jobs, uuid.uuid4().hex
        self._executor = self._client.get_executor(pure=False)

    @property
    def capacity(self) -> int:
        return self._jobs or max(1, len(self._client.nthreads()))

    def submit(
        self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any
    ) -> Future[Any]:
        # As bytes both ways, so that the Dask worker itself never imports torch.
        call = cloudpickle.dumps((function, arguments, keywords))
        outcome: Future[Any] = Future()

        def unpack(sent: Future[bytes]) -> None:
            try:
                outcome.set_result(cloudpickle.loads(sent.result()))
            except BaseException as error:
                outcome.set_exception(error)

        self._executor.submit(_in_child, self._command, call).add_done_callback(unpack)
        return outcome

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._client.close()


def _in_child(command: str, call: bytes) -> bytes:
    from distributed import get_worker

    if getattr(_thread, "command", None) != command:
        _end_child()  # Another command may come with other plug-in code.
        multiprocessing.current_process().daemon = False  # A nanny's worker may have no children.
        _thread.child, _thread.command = LocalWorkers(1, fork=False, idle=_IDLE_SECONDS), command
    worker, running = get_worker(), _thread.child.submit(_call, call)
    task = worker.state.tasks[worker.get_current_task()]
    while not wait([running], _CHECK_SECONDS).done:
        if task.state == "cancelled":
            _end_child()
            return b""
    return bytes(running.result())


def _call(call: bytes) -> bytes:
    function, arguments, keywords = cloudpickle.loads(call)
    return bytes(cloudpickle.dumps(function(*arguments, **keywords)))


def _end_child() -> None:
    if child := vars(_thread).pop("child", None):
        child.shutdown()
    _thread.command = None
