"""MATLAB files of any version, with signals at the top or inside structs, cells and tables."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gearzoo.data.readers import hdf5
from gearzoo.data.readers.table import Table, check_size
from gearzoo.data.readers.variables import Variable, choose


def read_matlab(path: Path, variable: str | None) -> Table:
    import h5py

    with warnings.catch_warnings(action="ignore"):  # About an option that it sets in pandas.
        import matio

    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            hdf5.check_contents(path, file)
            if not any("MATLAB_class" in node.attrs for node in file.values()):
                return hdf5.read_hdf5(path, variable)
    else:
        check_size(path, sum(8 * math.prod(shape) for shape, _ in matio.whosmat(path).values()))
    with warnings.catch_warnings(action="ignore"):  # About dates' time zones and formats.
        content = matio.load_from_mat(path)
    found = _Contents()
    for name, value in content.items():
        if not name.startswith("__"):
            found.add(name, value)
    return choose(str(path), found.variables, found.settings, variable)


class _Contents:
    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.settings: dict[str, Any] = {}

    def add(self, path: str, value: Any, label: str = "", unit: str = "") -> None:
        import pandas as pd

        if isinstance(value, pd.DataFrame):
            timed = value.index.dtype.kind in "Mm"
            for name, column in (value.reset_index() if timed else value).items():
                values = column.to_numpy()
                self.variables.append(Variable(f"{path}.{name}", values, str(name), table=path))
        elif not isinstance(value, np.ndarray) or not value.size:
            return
        elif value.dtype.names or value.dtype == object:
            for number, item in enumerate(value.ravel(), start=1):
                self._add_item(path if value.size == 1 else f"{path}.{number}", item)
        elif value.size == 1 and value.dtype.kind in "fiuUT":
            self.settings[path] = value
        elif value.dtype.kind in "fiuMm":
            self.variables.append(Variable(path, value, label, unit))

    def _add_item(self, path: str, item: Any) -> None:
        if not isinstance(item, np.void):
            self.add(path, item)
            return
        fields = {name: item[name] for name in item.dtype.names or ()}
        texts = {
            name.lower(): str(value.item())
            for name, value in fields.items()
            if isinstance(value, np.ndarray) and value.size == 1 and value.dtype.kind in "UT"
        }
        # Acquisition systems write a struct per channel, with its name beside its samples.
        alone = sum(np.size(value) > 1 for value in fields.values()) == 1
        label, unit = (texts.get(key, "") if alone else "" for key in ("name", "unit"))
        for name, value in fields.items():
            self.add(f"{path}.{name}", value, label, unit)
