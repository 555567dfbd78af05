"""MATLAB files, v5 and v7.3, with signals at the top or inside structs."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gearzoo.data.signal import MAX_FILE_BYTES, Signal, as_signal, counts_up, time_first
from gearzoo.errors import UserError

_SHORTEST_SIGNAL = 32
_RATE_NAME = re.compile(r"(.*\.)?(fs|sr|sampl(e|ing)_?(rate|freq|frequency))(_?hz)?", re.IGNORECASE)


def read_matlab(path: Path, variable: str | None) -> Signal:
    arrays = matlab_arrays(path)
    candidates = {
        name: array
        for name, array in arrays.items()
        if array.size >= _SHORTEST_SIGNAL
        and not (array.size == max(array.shape) and counts_up(array.ravel()))
    }
    chosen = sorted(
        name
        for name in candidates
        if variable is None or any(fnmatchcase(name, f"{top}{variable}") for top in ("", "*."))
    )
    matches = [time_first(str(path), candidates[name]) for name in chosen]
    if len({len(match) for match in matches}) != 1 or (variable is None and len(chosen) > 1):
        listing = ", ".join(f"{name} {array.shape}" for name, array in candidates.items())
        problem = "several candidate signals" if chosen else f"no signal named '{variable or '*'}'"
        raise UserError(
            f"{path} holds {problem}. It has: {listing or 'no long numeric array'}. "
            "Choose with data.variable=NAME (a glob such as '*_DE_time' works)."
        )
    rates = [a.item() for name, a in arrays.items() if a.size == 1 and _RATE_NAME.fullmatch(name)]
    rate = float(rates[0]) if rates and rates[0] > 0 else None
    if len(matches) == 1:
        return as_signal(str(path), matches[0], (), rate)
    names = chosen if all(match.shape[1] == 1 for match in matches) else []
    return as_signal(str(path), np.hstack(matches), names, rate)


def matlab_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Every real numeric array in the file, by its dotted name."""
    import h5py
    from scipy.io import loadmat, whosmat

    if not h5py.is_hdf5(path):
        _check_unpacked(path, sum(8 * int(np.prod(shape)) for _, shape, _ in whosmat(path)))
        return dict(_walk("", loadmat(path, simplify_cells=True)))
    datasets = {}

    def collect(name: str, node: Any) -> None:
        numeric = isinstance(node, h5py.Dataset) and node.dtype.kind in "fiu"
        # External and virtual datasets would read other files on this machine.
        stored_here = numeric and not node.external and not node.is_virtual
        if stored_here and node.attrs.get("MATLAB_class") != b"char":
            datasets[name.replace("/", ".")] = node

    with h5py.File(path, "r") as file:
        file.visititems(collect)
        _check_unpacked(path, sum(dataset.nbytes for dataset in datasets.values()))
        return {name: np.asarray(dataset).T for name, dataset in datasets.items()}


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(
            f"{path} unpacks to {size >> 20} MiB, and the limit is {MAX_FILE_BYTES >> 20} MiB. "
            "Split it, or save it as .npy, which has no limit."
        )


def _walk(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        value = dict(enumerate(value, start=1))
    if isinstance(value, dict):
        for key, item in value.items():
            if not str(key).startswith("__"):
                yield from _walk(f"{name}.{key}".lstrip("."), item)
    elif (array := np.asarray(value)).dtype.kind in "fiu":
        yield name, array
