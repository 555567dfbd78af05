"""Holding an output folder for one config, and for one command at a time."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gearzoo.config.editions import EDITION
from gearzoo.config.identity import Identity
from gearzoo.core.errors import DamagedError, UserError
from gearzoo.core.files import FOLDER_RECORDS, absolute, remove_partials, write_json, writing
from gearzoo.runs.records import FORMAT, FolderRecord, read_record


def output_folder(output: str | None, stem: Path, kind: str, identity: Identity) -> Path:
    """`output`, or else `STEM-HASH`."""
    today, former = (Path(f"{stem}-{hashed}") for hashed in identity.hashes())
    kept = (
        former != today
        and (former / f"{kind}.json").exists()
        and not differences(former, kind, identity)
    )
    return Path(absolute(output or (former if kept else today)))


def record_of(path: Path, kind: str) -> FolderRecord:
    try:
        return read_record(path / f"{kind}.json", FolderRecord)
    except DamagedError as error:
        fix = "It may not be gearzoo's. Restore it, or set another output"
        raise DamagedError(path / f"{kind}.json", fix) from error


def edition_of(output: str) -> int:
    """The edition of the shipped experiments that the folder began under, or would."""
    path = Path(absolute(output))
    kinds = [Path(name).stem for name in FOLDER_RECORDS if os.path.exists(path / name)]  # noqa: PTH110 (it never raises)
    return min((record_of(path, kind).get("for_model", 0) for kind in kinds), default=EDITION)


def differences(path: Path, kind: str, identity: Identity) -> list[str]:
    stored_at = (path / f"{kind}.json").stat().st_mtime
    return identity.differences(record_of(path, kind)["identity"], stored_at)


@contextmanager
def claim(
    path: Path, kind: str, identity: Identity, reserved: Sequence[str], **facts: str
) -> Iterator[FolderRecord]:
    """Yield the folder's record, `KIND.json`, whose id it keeps for life.

    `reserved` globs what would be overwritten, and `facts` go into a new record.
    """
    record, lock = path / f"{kind}.json", FileLock(path / ".lock", thread_local=False)
    with writing(path, "set another output"):
        path.mkdir(parents=True, exist_ok=True)
        if not record.exists():
            _check_free(
                path, [*reserved, *(name for name in FOLDER_RECORDS if name != record.name)], record
            )
        try:
            lock.acquire(timeout=3)  # A killed command's workers may hold it a moment longer.
        except Timeout as error:
            raise UserError(
                f"Another gearzoo command is working in '{path}'. Wait for it, or set another "
                "output."
            ) from error
    try:
        if not record.exists():
            fresh = {"format": FORMAT, "id": uuid.uuid4().hex, "identity": identity.settings}
            write_json(record, fresh | {"for_model": EDITION} | facts)
        elif changed := differences(path, kind, identity):
            raise UserError(
                f"'{path}' holds a different config ({'; '.join(changed[:4])}). "
                "Set another output, or delete that folder."
            )
        remove_partials(path)
        yield record_of(path, kind)
    finally:
        lock.release()


def _check_free(path: Path, patterns: Sequence[str], record: Path) -> None:
    taken = [found for pattern in patterns for found in path.glob(pattern)]
    taken += [lock for lock in path.glob(".lock") if lock.stat().st_size]
    if taken and not record.exists():
        raise UserError(f"'{path}' already holds other work ({taken[0].name}). Set another output.")
