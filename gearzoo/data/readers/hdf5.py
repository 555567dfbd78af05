"""HDF5 files, with the rate in an attribute or a scalar."""

from pathlib import Path
from typing import Any

import numpy as np

from gearzoo.core.errors import UserError
from gearzoo.data.readers.table import Table, check_size
from gearzoo.data.readers.variables import Variable, choose


def read_hdf5(path: Path, variable: str | None) -> Table:
    import h5py

    variables, settings = list[Variable](), {}

    def collect(name: str, node: Any) -> None:
        dotted = name.replace("/", ".")
        scalars = {key: _scalar(v) for key, v in node.attrs.items() if np.size(v) == 1}
        settings.update({f"{dotted}.{key}".lstrip("."): value for key, value in scalars.items()})
        if not isinstance(node, h5py.Dataset) or not node.size:
            return
        if node.dtype.names:
            variables.extend(
                Variable(f"{dotted}.{field}", node[field], field, table=dotted)
                for field in node.dtype.names
            )
        elif node.size == 1:
            settings[dotted] = _scalar(node[()])
        elif node.dtype.kind in "fiu":
            unit = scalars.get("unit") or scalars.get("units") or ""
            variables.append(Variable(dotted, node[()], unit=str(unit)))

    with h5py.File(path, "r") as file:
        check_contents(path, file)
        if any("pandas_type" in node.attrs for node in file.values()):
            raise UserError(f"{path} is a pandas store, which holds pickles. Save it as Parquet.")
        collect("", file)
        file.visititems(collect)
    return choose(
        str(path), variables, settings, variable and variable.strip("/").replace("/", ".")
    )


def check_contents(path: Path, file: Any) -> None:
    """Refuse a file that unpacks to too much, or that would read other files on this machine."""
    import h5py

    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    nodes = {name: file[name] for name, link in links.items() if isinstance(link, h5py.HardLink)}
    datasets = {name: node for name, node in nodes.items() if isinstance(node, h5py.Dataset)}
    outside = [name for name, link in links.items() if isinstance(link, h5py.ExternalLink)]
    outside += [name for name, node in datasets.items() if node.external or node.is_virtual]
    if outside:
        raise UserError(f"{path}: '{outside[0]}' lies in another file. Save a self-contained copy.")
    check_size(path, sum(node.nbytes for node in datasets.values()))


def _scalar(value: Any) -> Any:
    item = np.asarray(value).item()
    return item.decode(errors="replace") if isinstance(item, bytes) else item
