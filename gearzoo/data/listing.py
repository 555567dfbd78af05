"""The recordings that a user's path stands for."""

import zipfile
from pathlib import Path

from gearzoo.core.errors import UserError
from gearzoo.data.class_folders import read_class_folders, recordings_under
from gearzoo.data.folders import ARCHIVE_SUFFIXES, unpacked, visible_files
from gearzoo.data.manifest import Listing, is_manifest, read_manifest
from gearzoo.data.readers import SUFFIXES, zipped_member
from gearzoo.data.recording import Recording


def read_listing(path: Path) -> Listing:
    """A manifest, or a folder or archive that holds a manifest or a folder per class."""
    root = unpacked(path.expanduser())
    if root.is_file():
        return read_manifest(root)
    if not root.is_dir():
        raise UserError(f"There is no folder or file '{path}'. Check data.root.")
    manifest = manifest_under(root)
    return read_manifest(manifest) if manifest else Listing(read_class_folders(root))


def recordings_at(path: Path) -> list[Recording]:
    """A file, a manifest's rows, or a folder's files. Those without a class have an empty label."""
    if path.is_file() and not _is_collection(path):
        return read_manifest(path).recordings if _may_list(path) else [Recording(path, "")]
    root = unpacked(path)
    if not root.is_dir():
        raise UserError(f"There is no file or folder '{path}'. Check the path.")
    if manifest := manifest_under(root):
        return read_manifest(manifest).recordings
    files = [file for file in recordings_under(root) if not _may_list(file)]
    if not files:
        raise UserError(f"'{path}' holds no recording ({', '.join(SUFFIXES)}). Check the path.")
    return [Recording(file, "") for file in files]


def _may_list(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt") and is_manifest(path)


def _is_collection(path: Path) -> bool:
    """An archive, unless it is a zip of one text."""
    if path.suffix.lower() != ".zip":
        return path.name.lower().endswith(ARCHIVE_SUFFIXES)
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        try:
            return zipped_member(path, archive).filename.lower().endswith("manifest.csv")
        except UserError:
            return len(archive.namelist()) > 1


def manifest_under(root: Path) -> Path | None:
    manifests = [path for path in visible_files(root) if path.name.lower() == "manifest.csv"]
    return manifests[0] if len(manifests) == 1 else None
