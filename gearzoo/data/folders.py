"""Finding users' files in folders and archives."""

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path

from gearzoo.core.errors import UserError
from gearzoo.core.files import FOLDER_RECORDS, cache_root
from gearzoo.data.cache import cached

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_ARCHIVE_BYTES = 4 * 2**30
MAX_ARCHIVE_FILES = 100_000
_RUN_PART = re.compile(r"seed-\d+")
_PRODUCTS = (".html", ".onnx", ".ckpt")


def visible_files(root: Path) -> Iterator[Path]:
    """Every file under a folder or in an archive, in sorted order, but for hidden ones."""
    yield from _files_under(unpacked(root), set())


def visible_folders(parent: Path) -> list[Path]:
    """The subfolders, but for hidden ones and those that hold only what gearzoo wrote."""
    entries = _entries(parent)
    is_output = any(entry.name in FOLDER_RECORDS for entry in entries)
    return [
        Path(entry)
        for entry in entries
        if entry.is_dir() and not (is_output and _RUN_PART.fullmatch(entry.name))
        if not _is_output(Path(entry))
    ]


def _files_under(folder: Path, visited: set[str]) -> Iterator[Path]:
    # Links are followed, since datasets are often assembled from them; loops are not.
    real = os.path.realpath(folder)
    is_new = real not in visited
    visited.add(real)
    if is_new or folder.is_symlink():
        yield from (Path(entry) for entry in _entries(folder) if not entry.is_dir())
    for subfolder in visible_folders(folder) if is_new else ():
        yield from _files_under(subfolder, visited)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise UserError(
            f"'{folder}' cannot be read ({error.strerror}). Check its permissions."
        ) from error
    return [
        entry
        for entry in entries
        if not entry.name.startswith((".", "~$", "__MACOSX", "__pycache__"))
    ]


def _is_output(folder: Path) -> bool:
    entries = _entries(folder)
    if folder.name == "wandb" or folder.resolve() == cache_root().resolve():
        return True
    # A new output folder has its lock a moment before its record.
    is_locked, names = (folder / ".lock").exists(), {entry.name for entry in entries}
    if (is_locked and not names) or (
        names & {*FOLDER_RECORDS} and (is_locked or "config.yaml" in names)
    ):
        return True
    return bool(entries) and all(
        _is_output(Path(entry))
        if entry.is_dir(follow_symlinks=False)
        else entry.name.endswith(_PRODUCTS)
        for entry in entries
    )


def unpacked(root: Path) -> Path:
    """`root` itself, or for an archive the folder in the cache that holds its contents."""
    if not (root.name.lower().endswith(ARCHIVE_SUFFIXES) and root.is_file()):
        return root
    try:
        return cached("archives", [root], None, lambda folder: _extract(root, folder))
    except UnicodeDecodeError as error:
        raise UserError(
            f"The names in {root} are not UTF-8, and would be garbled. Unpack it yourself and give "
            "the folder."
        ) from error
    except (zlib.error, tarfile.TarError, zipfile.BadZipFile, LZMAError, EOFError) as error:
        raise UserError(
            f"{root} is truncated, damaged or unsafe to unpack ({error}). "
            "Copy it again, or unpack it yourself and give the folder."
        ) from error


def _extract(archive: Path, folder: Path) -> None:
    def check(size: int, count: int) -> None:
        if size > MAX_ARCHIVE_BYTES or count > MAX_ARCHIVE_FILES:
            raise UserError(
                f"{archive} unpacks to more than the limit of {MAX_ARCHIVE_BYTES >> 30} GiB or "
                f"{MAX_ARCHIVE_FILES} files. Unpack it yourself and give the folder."
            )

    if archive.suffix.lower() == ".zip":
        # macOS and Linux write UTF-8 names without saying so, and Windows may write backslashes.
        with zipfile.ZipFile(archive, metadata_encoding="utf-8") as zipped:
            check(sum(member.file_size for member in zipped.infolist()), len(zipped.infolist()))
            for entry in zipped.infolist():
                entry.filename = entry.filename.replace("\\", "/")
                zipped.extract(entry, folder)
        return
    with tarfile.open(archive) as tar:
        size = 0
        for count, member in enumerate(tar, start=1):
            size += member.size
            check(size, count)
            if member.isfile() or member.islnk():
                tar.extract(member, folder, filter="data")
