"""A disk cache whose entries appear whole or not at all, and follow their sources."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs
from filelock import FileLock

from gearzoo.errors import UserError
from gearzoo.files import digest

#: Raise this whenever the same source would now be read differently.
_READER_VERSION = 1


def cache_root() -> Path:
    return Path(os.environ.get("GEARZOO_CACHE") or platformdirs.user_cache_dir("gearzoo"))


def cached(kind: str, sources: Iterable[Path], key: object, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` wrote for these sources as they are now, filling it if need be."""
    paths = [os.path.abspath(source) for source in sources]  # noqa: PTH100 (resolve() is slower)
    home = cache_root() / kind / digest([paths, key])
    entry = home / digest([_READER_VERSION, *map(_stamp, paths)])
    if entry.is_dir():
        return entry
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"The cache folder cannot be written ({error}). Set GEARZOO_CACHE to one that can."
        ) from error
    with FileLock(home.with_suffix(".lock")):
        if not entry.is_dir():
            for outdated in home.iterdir():
                shutil.rmtree(outdated, ignore_errors=True)
            partial = home / "partial"
            partial.mkdir(exist_ok=True)
            try:
                fill(partial)
                partial.rename(entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return entry


def _stamp(path: str) -> tuple[int, int, int]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        raise UserError(f"There is no file '{path}'. Check the path.") from error
    # The change time also catches an edit that kept the size and restored the modification time.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
