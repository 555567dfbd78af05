"""All of a dataset's recordings, checked, at one rate, end to end in one array."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from numpy.typing import NDArray

from gearzoo.data.cache import cached
from gearzoo.data.readers import TEXT_SUFFIXES, read_signal
from gearzoo.data.recording import Recording
from gearzoo.data.signal import Signal, as_signal, time_first
from gearzoo.errors import UserError
from gearzoo.files import read_json, write_json


@dataclass(frozen=True)
class Selection:
    """What to take from each recording."""

    #: None takes every sensor.
    channels: tuple[int | str, ...] | None = None
    #: The names of the channels in a file that has names, when `channels` are positions.
    names: tuple[str, ...] = ()
    #: The common rate. None takes the lowest that is stated.
    sample_rate: float | None = None
    variable: str | None = None
    #: The rate of recordings that state none, where it is not `sample_rate`.
    unstated_rate: float | None = None


@dataclass(frozen=True)
class Corpus:
    #: `(samples, channels)`, so that a window is one run of memory. Memory-mapped for files.
    samples: NDArray[np.float32]
    sources: list[str]
    lengths: list[int]
    digests: list[str]
    sample_rate: float | None
    columns: list[int]
    column_names: list[str]

    def tensor(self) -> torch.Tensor:
        with warnings.catch_warnings():  # The map is read-only, and nothing writes to it.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(self.samples)

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Where each recording starts in `samples`."""
        return np.cumsum([0, *self.lengths[:-1]], dtype=np.int64)


def load_corpus(recordings: Sequence[Recording], selection: Selection) -> Corpus:
    paths = [recording.path for recording in recordings if recording.path]
    if len(paths) < len(recordings):
        buffer = io.BytesIO()
        facts = _write_samples(recordings, selection, buffer)
        samples = np.frombuffer(buffer.getbuffer(), np.float32)
    else:

        def fill(folder: Path) -> None:
            with (folder / "samples.f32").open("wb") as sink:
                write_json(folder / "facts.json", _write_samples(recordings, selection, sink))

        entry = cached("corpus", paths, [selection, [r.sample_rate for r in recordings]], fill)
        facts = read_json(entry / "facts.json")
        samples = np.memmap(entry / "samples.f32", np.float32, mode="r")
    return Corpus(samples.reshape(-1, len(facts["columns"])), **facts)


def check_lengths(corpus: Corpus, window: int) -> None:
    for source, length in zip(corpus.sources, corpus.lengths):
        if length < window:
            raise UserError(
                f"{source} has {length} samples, which is shorter than the window of {window}. "
                "Leave the file out, or train with a lower data.window."
            )


def open_file(path: Path, variable: str | None) -> Signal:
    """A file's signal. Text is parsed once, and memory-mapped from the cache after that."""
    if path.suffix.lower() not in TEXT_SUFFIXES:
        return read_signal(path, variable)

    def fill(folder: Path) -> None:
        signal = read_signal(path)
        np.save(folder / "values.npy", np.concatenate(list(signal.blocks())))
        write_json(folder / "facts.json", [signal.names, signal.sample_rate])

    entry = cached("text", [path], None, fill)
    values = np.load(entry / "values.npy", mmap_mode="r")
    names, rate = read_json(entry / "facts.json")
    return Signal(str(path), values, tuple(range(values.shape[1])), tuple(names), rate)


def _open(recording: Recording, number: int, variable: str | None) -> Signal:
    if recording.path:
        signal = open_file(recording.path, variable)
    else:
        source = f"recording {number} ({recording.label})"
        signal = as_signal(source, time_first(source, np.asarray(recording.signal)))
    return replace(signal, sample_rate=recording.sample_rate or signal.sample_rate)


def _write_samples(
    recordings: Sequence[Recording], selection: Selection, sink: BinaryIO
) -> dict[str, Any]:
    rate = selection.sample_rate or _common_rate(recordings, selection.variable)
    first = _open(recordings[0], 0, selection.variable)
    columns = first.locate(selection.channels or range(len(first.sensors)))
    names = selection.names or first.select(columns).names
    names = names if len(set(names)) == len(names) else ()
    by_name = any(isinstance(channel, str) for channel in selection.channels or ())
    sources, lengths, digests = [], [], []
    for number, recording in enumerate(recordings):
        signal = _open(recording, number, selection.variable) if number else first
        if selection.channels is None and len(signal.sensors) != len(columns):
            raise UserError(
                f"{signal.source} has {len(signal.sensors)} sensor column(s), and {first.source} "
                f"has {len(columns)}. Choose the ones that they share with data.channels=[...]."
            )
        if by_name and signal.names:
            signal.locate(names)
        signal = replace(signal, sample_rate=signal.sample_rate or selection.unstated_rate)
        signal = signal.select(columns, names).resample(rate)
        sources.append(signal.source)
        lengths.append(len(signal))
        digests.append(_copy(signal, sink))
    return {
        "sources": sources,
        "lengths": lengths,
        "digests": digests,
        "sample_rate": rate,
        "columns": list(columns),
        "column_names": list(names),
    }


def _copy(signal: Signal, sink: BinaryIO) -> str:
    """Append the signal to `sink`, refuse a flat channel, and return the content's hash."""
    content = hashlib.sha256()
    level, flat = None, set(range(len(signal.sensors)))
    for block in signal.blocks():
        level = block[0] if level is None else level
        flat = {channel for channel in flat if (block[:, channel] == level[channel]).all()}
        content.update(block.data)
        sink.write(block.data)
    if flat:
        raise UserError(
            f"{signal.source}: channel {signal.channel_name(min(flat))} is flat, as from a dead "
            "sensor. Leave the file out, or choose other channels with data.channels=[...]."
        )
    return content.hexdigest()[:16]


def _common_rate(recordings: Sequence[Recording], variable: str | None) -> float | None:
    """The lowest stated rate: at a higher one, an empty band would tell the classes apart."""
    stated, silent = [], []
    for number, recording in enumerate(recordings):
        rate = recording.sample_rate or _open(recording, number, variable).sample_rate
        if rate:
            stated.append(rate)
        else:
            silent.append(recording.path or f"recording {number}")
    if stated and silent:
        raise UserError(
            f"{silent[0]} states no sample rate, while other recordings do ({min(stated):g} Hz). "
            "Give its rate with data.sample_rate=HZ, or each file's in a manifest."
        )
    return min(stated, default=None)
