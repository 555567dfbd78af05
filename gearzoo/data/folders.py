"""Finding users' files in folders and archives."""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from lzma import LZMAError
from pathlib import Path

from gearzoo.data.cache import cached
from gearzoo.errors import UserError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_ARCHIVE_BYTES = 4 * 2**30
MAX_ARCHIVE_FILES = 100_000


def visible_files(root: Path) -> Iterator[Path]:
    """Every file under a folder or in an archive, in sorted order, but for hidden ones."""
    visited = set()
    for folder, subfolders, names in os.walk(unpacked(root), followlinks=True):
        # Links are followed, since datasets are often assembled from them; loops are not.
        real = os.path.realpath(folder)
        subfolders[:] = [] if real in visited else sorted(filter(_is_visible, subfolders))
        if real not in visited or Path(folder).is_symlink():
            yield from (Path(folder, name) for name in sorted(filter(_is_visible, names)))
        visited.add(real)


def unpacked(root: Path) -> Path:
    """`root` itself, or for an archive the folder in the cache that holds its contents."""
    if not (root.name.lower().endswith(ARCHIVE_SUFFIXES) and root.is_file()):
        return root
    try:
        return cached("archives", [root], None, lambda folder: _extract(root, folder))
    except (tarfile.TarError, zipfile.BadZipFile, LZMAError, EOFError) as error:
        raise UserError(
            f"{root} is truncated, damaged or unsafe to unpack ({error}). "
            "Copy it again, or unpack it yourself and give the folder."
        ) from error


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX"))


def _extract(archive: Path, folder: Path) -> None:
    def check(size: int, count: int) -> None:
        if size > MAX_ARCHIVE_BYTES or count > MAX_ARCHIVE_FILES:
            raise UserError(
                f"{archive} unpacks to more than the limit of {MAX_ARCHIVE_BYTES >> 30} GiB or "
                f"{MAX_ARCHIVE_FILES} files. Unpack it yourself and give the folder."
            )

    if archive.suffix.lower() == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            check(sum(member.file_size for member in zipped.infolist()), len(zipped.infolist()))
            zipped.extractall(folder)
        return
    with tarfile.open(archive) as tar:
        size = 0
        for count, member in enumerate(tar, start=1):
            size += member.size
            check(size, count)
            if member.isfile() or member.islnk():
                tar.extract(member, folder, filter="data")
