"""NumPy's files. Neither is read with pickles."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.data.readers.table import Table, array_table, check_size, typed_column
from gearzoo.data.readers.variables import Variable, choose


def read_npy(path: Path, variable: str | None) -> Table:
    return read_array(str(path), np.lib.format.open_memmap(path, mode="r"))


def read_array(source: str, array: NDArray[Any]) -> Table:
    if array.dtype.names:
        return Table([typed_column(array[name].ravel(), name) for name in array.dtype.names])
    return array_table(source, array)


def read_npz(path: Path, variable: str | None) -> Table:
    arrays = {}
    with np.load(path, allow_pickle=False) as archive:
        check_size(path, sum(member.file_size for member in archive.zip.infolist()))
        for name in archive.files:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
    settings = {name: array for name, array in arrays.items() if array.size == 1}
    variables = [Variable(name, array) for name, array in arrays.items()]
    return choose(str(path), variables, settings, variable)
