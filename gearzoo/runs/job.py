"""A job is one seed of a config. Its result is a folder, or a reason why not."""

import errno
import socket
import traceback
from bdb import BdbQuit
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import cloudpickle
import torch
from filelock import FileLock

from gearzoo.config.run import RunConfig
from gearzoo.config.trainer import quiet_lightning
from gearzoo.core import plugins
from gearzoo.core.errors import StorageError
from gearzoo.core.files import remove_partials, write_text
from gearzoo.data.factory import open_data
from gearzoo.data.module import VibrationData
from gearzoo.runs.folder import RunFolder, SeedFolder

Poll = Callable[[], None]


class PrunedError(Exception):
    """A sweep gave up on this trial."""


@dataclass(frozen=True)
class Failure:
    reason: str
    #: Whether the machine was at fault and not the config, so that another try may succeed.
    transient: bool = False


PRUNED = Failure("pruned")


@dataclass(frozen=True)
class Job:
    config: RunConfig
    seed: int
    run: RunFolder
    test: bool
    #: The config's classes, so that a worker needs no copy of a plug-in file.
    classes: bytes
    fingerprint: str

    @property
    def folder(self) -> SeedFolder:
        return self.run.seed(self.seed)

    def set_up(self) -> VibrationData:
        """Make this process ready for the job, and open its data."""
        quiet_lightning()
        torch.set_num_threads(self.config.threads)
        plugins.load_plugins(filter(plugins.is_folder, self.config.plugins))
        for (registry, choice), cls in zip(self.config.choices(), cloudpickle.loads(self.classes)):
            registry.adopt(choice.name, cls)
        data = open_data(self.config.data)
        if data.describe()["fingerprint"] != self.fingerprint:
            raise RuntimeError(
                "the data is not what the run began with: it changed, or is not seeded"
            )
        return data

    def stop_if_pruned(self) -> None:
        if self.run.stop_file.exists():
            raise PrunedError

    def attempt(
        self, work: Callable[["Job", Poll], None], tell: Poll = lambda: None
    ) -> Failure | None:
        """Run `work` as the folder's only writer. `tell` lets a caller in this process look on."""
        if not self.run.config_file.exists():
            host = socket.gethostname()
            return Failure(
                f"the worker on {host} cannot see {self.run.path}; share that folder", True
            )

        def poll() -> None:
            tell()
            self.stop_if_pruned()

        try:
            self.folder.path.mkdir(exist_ok=True)
            with FileLock(self.folder.path / ".lock"):
                remove_partials(self.folder.path)
                self.folder.error.unlink(missing_ok=True)
                work(self, poll)
        except PrunedError:
            return PRUNED
        except BdbQuit:
            raise
        except (Exception, SystemExit) as error:
            return self.failed(error)
        return None

    def failed(self, error: BaseException, failure: Failure | None = None) -> Failure:
        with suppress(StorageError):
            write_text(self.folder.error, "".join(traceback.format_exception(error)))
        if failure:
            return failure
        if isinstance(error, StorageError):
            return Failure(str(error), transient=True)
        scarce = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM)
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        return Failure(reason, scarce or isinstance(error, MemoryError))


def pack_classes(config: RunConfig) -> bytes:
    for module in plugins.file_modules():
        cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps([registry.get(c.name) for registry, c in config.choices()]))
