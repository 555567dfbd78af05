"""Writing files so that a kill never leaves half of one, and no one else's file is replaced."""

import errno
import hashlib
import json
import os
import re
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from gearzoo.core.errors import DamagedError, StorageError, UserError

#: One of these marks a folder as gearzoo's output.
FOLDER_RECORDS = ("run.json", "folds.json", "sweep.json", "benchmark.json")
_PARTIAL = re.compile(r"\.([0-9a-f]{12}|last)\.partial(\.\w+)?")


@contextmanager
def writing(path: Path, otherwise: str = "write somewhere else") -> Iterator[None]:
    """Explain what the file system refuses in this block."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        fix = "The disk is full: free some space" if full else "Check the path and its permissions"
        raise StorageError(
            f"Cannot write to '{path}' ({error.strerror or error}). {fix}, or {otherwise}."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has succeeded."""
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partials(folder: Path) -> None:
    """Delete what killed writers left. The caller must be the folder's only writer."""
    for path in folder.glob(".*.partial*"):
        if _PARTIAL.fullmatch(path.name):
            path.unlink(missing_ok=True)


def check_replaceable(path: Path, kind: str, is_ours: Callable[[Path], object]) -> None:
    """Refuse a path that holds anything but an earlier output of this kind."""
    if path.exists() and not (path.is_file() and is_ours(path)):
        raise UserError(
            f"'{path}' exists and is not {kind} that gearzoo wrote, so it is left as it is. "
            "Move it, or choose another output."
        )


def begins_with(pattern: str) -> Callable[[Path], object]:
    """Recognises a kind of output by its first bytes."""

    def matches(path: Path) -> object:
        with path.open("rb") as stream:
            return re.match(pattern.encode(), stream.read(1024), re.DOTALL)

    return matches


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    # A file's name need not be valid Unicode.
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedError(path) from error


def is_whole_zip(path: Path) -> bool:
    """Checkpoints and NumPy's archives are zips, whose checksums torch writes but never reads."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # Arbitrary bytes fail to unzip in arbitrary ways.
        return False


def cache_root() -> Path:
    return Path(os.environ.get("GEARZOO_CACHE") or platformdirs.user_cache_dir("gearzoo"))


def absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve())


def digest(value: object) -> str:
    """A short, stable name for a plain value."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
