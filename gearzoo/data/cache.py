"""A disk cache whose entries appear whole or not at all, follow their sources, and heal."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import xxhash
from filelock import FileLock

from gearzoo.core.errors import UserError
from gearzoo.core.files import cache_root, digest, writing

#: Raise this whenever the same source would now be read differently.
_READER_VERSION = 2
_CHECKSUM = ".checksum"
#: For each entry that this process has verified, how its files stood then.
_verified: dict[Path, object] = {}


def cached(kind: str, sources: Iterable[Path], key: object, fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` wrote for these sources as they are now, filling it if need be."""
    paths = [os.path.abspath(source) for source in sources]  # noqa: PTH100 (resolve() is slower)
    home = cache_root() / kind / digest([paths, key])
    entry = home / digest([_READER_VERSION, *map(stamp, dict.fromkeys(paths))])
    if _is_whole(entry):
        return entry
    with writing(cache_root(), "set GEARZOO_CACHE to another folder"):
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home.with_suffix(".lock")):
            if not _is_whole(entry):
                _fill(entry, fill)
    return entry


def stamp(path: str | Path) -> tuple[int, int, int]:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError as error:
        raise UserError(f"There is no file '{path}'. Check the path.") from error
    # The change time also catches an edit that kept the size and restored the modification time.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _fill(entry: Path, fill: Callable[[Path], None]) -> None:
    for outdated in entry.parent.iterdir():
        shutil.rmtree(outdated, ignore_errors=True)
    partial = entry.with_name("partial")
    partial.mkdir(exist_ok=True)
    try:
        fill(partial)
        (partial / _CHECKSUM).write_bytes(_checksum(partial))
        partial.rename(entry)
        _verified[entry] = list(map(stamp, _files(entry)))
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _is_whole(entry: Path) -> bool:
    try:
        stamps = list(map(stamp, _files(entry)))
        if _verified.get(entry) != stamps and (entry / _CHECKSUM).read_bytes() != _checksum(entry):
            return False
    except (OSError, UserError):
        return False
    _verified[entry] = stamps
    return True


def _files(entry: Path) -> list[Path]:
    return sorted(path for path in entry.rglob("*") if path.name != _CHECKSUM and path.is_file())


def _checksum(entry: Path) -> bytes:
    content = xxhash.xxh3_64()
    for path in _files(entry):
        content.update(os.fsencode(path.relative_to(entry)))
        with path.open("rb", buffering=0) as stream:
            while block := stream.read(2**20):
                content.update(block)
    return content.digest()
