"""One entry point for every recording format. No format runs code from a file."""

import re
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from isal import isal_zlib

from gearzoo.core.errors import UserError
from gearzoo.data.readers.arrays import read_npy, read_npz
from gearzoo.data.readers.excel import read_excel
from gearzoo.data.readers.hdf5 import read_hdf5
from gearzoo.data.readers.labview import read_lvm, read_tdms
from gearzoo.data.readers.matlab import read_matlab
from gearzoo.data.readers.parquet import read_parquet
from gearzoo.data.readers.table import MAX_FILE_BYTES, Table, check_size
from gearzoo.data.readers.text import MAX_TEXT_BYTES, decoded, read_text
from gearzoo.data.readers.uff import read_uff
from gearzoo.data.readers.wav import read_wav

Reader = Callable[[Path, str | None], Table]
_PLAIN_TEXT = (".csv", ".tsv", ".txt", ".dat", ".asc")
#: Text files this small, beside a larger one in a zip, are its metadata.
_SIDE_FILE_BYTES = 4096


def _read_plain(path: Path, variable: str | None) -> Table:
    with decoded(path.open("rb")) as text:
        return read_text(str(path), text)


def _read_zipped(path: Path, variable: str | None) -> Table:
    with zipfile.ZipFile(path) as archive:
        member = zipped_member(path, archive)
        with archive.open(member) as stream:
            if member.compress_type == zipfile.ZIP_DEFLATED:  # Three times as fast as zlib's.
                vars(stream)["_decompressor"] = isal_zlib.decompressobj(-15)
            return read_text(str(path), decoded(stream))


_TEXT_READERS: dict[str, Reader] = {
    **dict.fromkeys(_PLAIN_TEXT, _read_plain),
    ".zip": _read_zipped,
    ".lvm": read_lvm,
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_excel),
    **dict.fromkeys((".uff", ".unv", ".uff58"), read_uff),
}
_READERS: dict[str, Reader] = {
    **_TEXT_READERS,
    ".mat": read_matlab,
    ".npy": read_npy,
    ".npz": read_npz,
    ".wav": read_wav,
    ".tdms": read_tdms,
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), read_hdf5),
}
SUFFIXES = tuple(_READERS)


def format_of(path: Path) -> str:
    """A file's suffix. One that is named by a number or a date, with no suffix, is text."""
    return ".txt" if re.fullmatch(r"(\.\d+)?", path.suffix) else path.suffix.lower()


def is_slow_to_read(path: Path) -> bool:
    return format_of(path) in _TEXT_READERS


def read_table(path: Path, variable: str | None = None) -> Table:
    suffix = format_of(path)
    if not path.is_file():
        raise UserError(f"There is no file '{path}'. Check the path.")
    if suffix not in _READERS:
        raise UserError(f"{path} has no known format. Use one of: {', '.join(SUFFIXES)}.")
    if suffix != ".npy":
        limit = MAX_TEXT_BYTES if is_slow_to_read(path) else MAX_FILE_BYTES
        check_size(path, path.stat().st_size, limit)
    try:
        return _READERS[suffix](path, variable)
    except (UserError, MemoryError):
        raise
    except PermissionError as error:
        raise UserError(f"{path} may not be read. Check its permissions.") from error
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        raise UserError(
            f"{path} is truncated, damaged or not a {suffix} recording ({error}). "
            "Copy or export it again."
        ) from error


def zipped_member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    """The one text recording in a zip."""
    members = [
        member
        for member in archive.infolist()
        if (name := PurePosixPath(member.filename)).suffix.lower() in (*_PLAIN_TEXT, ".lvm")
        and not name.name.startswith(".")
    ]
    members = [member for member in members if member.file_size > _SIDE_FILE_BYTES] or members
    if len(members) != 1:
        raise UserError(f"{path} holds {len(members)} text files, not one. Unpack it first.")
    check_size(path, members[0].file_size, MAX_TEXT_BYTES)
    return members[0]
