"""One entry point for every recording format."""

import io
import warnings
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np

from gearzoo.data.readers.matlab import read_matlab
from gearzoo.data.readers.text import read_text
from gearzoo.data.signal import MAX_FILE_BYTES, Signal, as_signal, time_first
from gearzoo.errors import UserError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm", ".zip")
SUFFIXES = (*TEXT_SUFFIXES, ".mat", ".npy", ".wav", ".parquet", ".pq")
MAX_TEXT_BYTES = 2**28


def read_signal(path: Path, variable: str | None = None) -> Signal:
    """Read a recording. No format runs code from the file."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise UserError(f"There is no file '{path}'. Check the path.")
    if suffix not in SUFFIXES:
        raise UserError(f"{path} has no known format. Use one of: {', '.join(SUFFIXES)}.")
    if suffix != ".npy":
        limit = MAX_TEXT_BYTES if suffix in TEXT_SUFFIXES else MAX_FILE_BYTES
        check_size(path, path.stat().st_size, limit)
    try:
        if suffix == ".npy":
            array = np.lib.format.open_memmap(path, mode="r")
            return as_signal(str(path), time_first(str(path), array))
        if suffix == ".mat":
            return read_matlab(path, variable)
        if suffix == ".wav":
            return _read_wav(path)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path)
        content = zipped_text(path) if suffix == ".zip" else path.read_bytes()
        text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()
        return read_text(str(path), text)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        raise UserError(
            f"{path} is truncated, damaged or not a {suffix} recording ({error}). "
            "Copy or export it again."
        ) from error


def zipped_text(path: Path) -> bytes:
    """The one text file in a zip."""
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if (name := PurePosixPath(member.filename)).suffix.lower() in TEXT_SUFFIXES
            and not name.name.startswith(".")
        ]
        if len(members) != 1:
            raise UserError(f"{path} holds {len(members)} text files, not one. Unpack it first.")
        check_size(path, members[0].file_size, MAX_TEXT_BYTES)
        return archive.read(members[0])


def check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{path} takes {size >> 20} MiB, and the limit for its format is {limit >> 20} MiB. "
            "Split it, or save it as .npy, which has no limit."
        )


def _read_wav(path: Path) -> Signal:
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)
        warnings.filterwarnings("error", message="Reached EOF")
        rate, values = wavfile.read(path)
    if values.dtype == np.uint8:
        values = (values ^ 0x80).view(np.int8)
    scale = 1.0 if values.dtype.kind == "f" else 2.0 ** (1 - 8 * values.itemsize)
    return as_signal(str(path), values.reshape(len(values), -1), (), float(rate), scale)


def _read_parquet(path: Path) -> Signal:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        names = [
            column.name
            for column in file.schema_arrow
            if pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        ]
        check_size(path, file.metadata.num_rows * len(names) * 8, MAX_FILE_BYTES)
        values = np.empty((len(names), file.metadata.num_rows))
        for row, name in zip(values, names):
            row[:] = file.read([name]).column(0).to_numpy()
    return as_signal(str(path), values.T, names)
