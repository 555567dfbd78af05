"""All of a dataset's recordings, checked, at one rate, end to end in one array."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import xxhash
from numpy.typing import NDArray
from pydantic import TypeAdapter

from gearzoo.core.errors import UserError
from gearzoo.core.files import digest, read_json, write_json
from gearzoo.data import channels, landmarks
from gearzoo.data.cache import cached
from gearzoo.data.landmarks import Landmarks, Overlap
from gearzoo.data.opening import parsing_ahead
from gearzoo.data.readers.table import Role
from gearzoo.data.recording import Recording
from gearzoo.data.resampling import common_band, resampled
from gearzoo.data.selection import Selection
from gearzoo.data.signal import Signal

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Facts:
    """What reading the recordings found."""

    lengths: list[int]
    digests: list[str]
    #: Each recording's own rate, and the one that all now have.
    rates: list[float | None]
    sample_rate: float | None
    rate_source: str
    band: float | None
    plan: channels.ChannelPlan
    #: The channels that carry vibration, and so tell one recording from another.
    vibrating: list[int]
    #: The first recording's columns that are not read, each with the reason.
    set_aside: list[tuple[str, str]]


_FACTS = TypeAdapter(Facts)


@dataclass(frozen=True)
class Corpus:
    #: `(samples, channels)`, so that a window is one run of memory. Memory-mapped for files.
    samples: NDArray[np.float32]
    sources: list[str]
    facts: Facts
    landmarks: Landmarks
    #: The pairs of recordings that share a stretch of samples.
    overlaps: list[Overlap]

    def tensor(self) -> "Tensor":
        import torch

        with warnings.catch_warnings():  # The map is read-only, and nothing writes to it.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(self.samples)

    @property
    def lengths(self) -> list[int]:
        return self.facts.lengths

    @property
    def sample_rate(self) -> float | None:
        return self.facts.sample_rate

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """Where each recording starts in `samples`."""
        return np.cumsum([0, *self.lengths[:-1]], dtype=np.int64)


_KEPT_BYTES = 2**26
_kept: dict[str, Corpus] = {}


def load_corpus(recordings: Sequence[Recording], selection: Selection) -> Corpus:
    paths = [recording.path for recording in recordings if recording.path]
    sources = [recording.title(number) for number, recording in enumerate(recordings)]
    if len(paths) < len(recordings):
        return _in_memory(recordings, selection, sources)

    def mapped(folder: Path, facts: Facts) -> NDArray[np.float32]:
        return np.memmap(folder / "samples.f32", np.float32, "r").reshape(sum(facts.lengths), -1)

    def fill(folder: Path) -> None:
        with (
            parsing_ahead(recordings, selection.variable),
            (folder / "samples.f32").open("wb") as sink,
        ):
            facts = _write_samples(recordings, selection, sink)
        found, overlaps = _survey(mapped(folder, facts), facts)
        np.save(folder / "landmarks.npy", found)
        write_json(folder / "facts.json", [asdict(facts), overlaps])

    entry = cached(
        "corpus", paths, [selection, [(r.sample_rate, r.part) for r in recordings]], fill
    )
    stored, overlaps = read_json(entry / "facts.json")
    facts, found = _FACTS.validate_python(stored), np.load(entry / "landmarks.npy", mmap_mode="r")
    pairs = [Overlap(*overlap) for overlap in overlaps]
    return Corpus(mapped(entry, facts), sources, facts, found, pairs)


def check_length(source: str, length: int, window: int, turns: float | None = None) -> None:
    if length < window and turns:
        raise UserError(
            f"{source} has {length * turns / window:.3g} turns, and the window has {turns:g}. "
            "Record for longer, leave it out, or train with a lower data.turns."
        )
    if length < window:
        raise UserError(
            f"{source} has {length} samples, which is shorter than the window of {window}. "
            "Record for longer, leave it out, or train with a lower data.window."
        )


def _in_memory(recordings: Sequence[Recording], selection: Selection, sources: list[str]) -> Corpus:
    """Each job opens its data anew, so the last small corpus is kept, by its content."""
    arrays = [row.signal for row in recordings if isinstance(row.signal, np.ndarray)]
    arrays, key = [array for array in arrays if not array.dtype.hasobject], None
    if len(arrays) == len(recordings) and sum(array.nbytes for array in arrays) <= _KEPT_BYTES:
        contents = [
            (a.shape, a.dtype.descr, xxhash.xxh3_128_hexdigest(a.tobytes())) for a in arrays
        ]
        key = digest([selection, sources, [row.sample_rate for row in recordings], contents])
        if key in _kept:
            return _kept[key]
    buffer = io.BytesIO()
    facts = _write_samples(recordings, selection, buffer)
    samples = np.frombuffer(buffer.getbuffer(), np.float32).reshape(sum(facts.lengths), -1)
    corpus = Corpus(samples, sources, facts, *_survey(samples, facts))
    if key:
        _kept.clear()
        _kept[key] = corpus
    return corpus


def _survey(samples: NDArray[np.float32], facts: Facts) -> tuple[Landmarks, list[Overlap]]:
    found = landmarks.find(samples, facts.lengths, facts.vibrating)
    firsts: dict[str, int] = {}
    twins = [(firsts.setdefault(content, n), n) for n, content in enumerate(facts.digests)]
    identical = [Overlap(one, other, 0) for one, other in twins if one != other]
    return found, identical + landmarks.overlaps(samples, facts.lengths, found)


def _write_samples(recordings: Sequence[Recording], selection: Selection, sink: BinaryIO) -> Facts:
    first = selection.pick(selection.open(recordings[0]))
    plan, model = channels.plan_of(first), selection.model
    rate: float | None
    if model and model.sample_rate:
        rate, band = model.sample_rate, model.band
    else:
        rate, band = _common_rate(recordings, selection)
    lengths, digests, rates = [], [], []
    for number, recording in enumerate(recordings):
        signal = _like(first, selection.open(recording, number), selection) if number else first
        rates.append(signal.sample_rate)
        _check_alive(signal)
        signal, content = resampled(signal, rate, band), hashlib.sha256()
        for block in signal.blocks():
            content.update(block.data)
            sink.write(block.data)
        lengths.append(len(signal))
        digests.append(content.hexdigest()[:16])
    return Facts(
        lengths,
        digests,
        rates,
        rate,
        first.rate.source if first.rate else "",
        band,
        plan,
        [n for n, column in enumerate(first.channels) if column.role == Role.SENSOR],
        set_aside(first),
    )


def set_aside(signal: Signal) -> list[tuple[str, str]]:
    return [
        (str(signal.title(c)), f"{c.role}: {c.reason}" if c.reason else "not in data.channels")
        for c in signal.columns
        if c not in signal.channels
    ]


def _like(first: Signal, signal: Signal, selection: Selection) -> Signal:
    """The channels of `signal` that the first recording has."""
    by_name = any(isinstance(channel, str) for channel in selection.channels or ())
    if (selection.model and not selection.channels) or (by_name and signal.numbered[0].name):
        return selection.pick(signal)
    if not selection.channels and len(signal.channels) != len(first.channels):
        channels.check_same_sensors(signal, first)
    signal = channels.follow(signal, channels.plan_of(first))
    if not selection.channels:
        channels.check_same_sensors(signal, first)
    return signal


def _check_alive(signal: Signal) -> None:
    for column in signal.channels:
        starts = range(0, len(signal), 2**16)
        if all((column.values[at : at + 2**16] == column.values[0]).all() for at in starts):
            raise channels.dead_sensor(signal, column)


def _common_rate(
    recordings: Sequence[Recording], selection: Selection
) -> tuple[float | None, float | None]:
    """The lowest stated rate, and the band: an empty one would tell the classes apart."""
    rates = [
        recording.sample_rate or selection.open(recording, number).sample_rate
        for number, recording in enumerate(recordings)
    ]
    stated = {rate for rate in rates if rate}
    if not stated:
        return None, None
    if None in rates:
        number = rates.index(None)
        raise UserError(
            f"{recordings[number].title(number)} states no sample rate, while other recordings do "
            f"({min(stated):g} Hz). Give its rate with data.sample_rate=HZ, or each file's in a "
            "manifest."
        )
    rate = selection.sample_rate or min(stated)
    return rate, common_band(stated, rate)
