"""WAV files, with integers scaled to ±1."""

import warnings
from pathlib import Path

import numpy as np

from gearzoo.data.readers.table import Column, Rate, Table


def read_wav(path: Path, variable: str | None) -> Table:
    from scipy.io import wavfile

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wavfile.WavFileWarning)
        warnings.filterwarnings("error", message="Reached EOF")
        rate, values = wavfile.read(path)
    if values.dtype == np.uint8:
        values = (values ^ 0x80).view(np.int8)
    scale = 1.0 if values.dtype.kind == "f" else 2.0 ** (1 - 8 * values.itemsize)
    columns = [Column(column) for column in np.atleast_2d(values.T)]
    return Table(columns, Rate(float(rate), "the WAV header"), scale)
