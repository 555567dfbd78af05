"""Recognising the same samples in another file, whatever its format, gain, offset or length.

A landmark is a step steeper than its neighbours, so any piece of a recording has the same ones.
The signs of the steps after it are its key, and sorting the keys pairs up the candidates. Tones
make equal keys too, so a pair must also agree in phase across the whole band, which is mostly
noise.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gearzoo.core.threads import threads

LANDMARK = np.dtype([("key", "<u8"), ("sample", "<i8"), ("channel", "<u2")])
#: An array of `LANDMARK`, sorted by key. `sample` counts through the whole corpus.
Landmarks = NDArray[Any]
Indices = NDArray[np.int64]

_SIGNS, _SHAPE_BITS, _PROBE = 48, 16, 256
_SHAPE_TOLERANCE = 2**_SHAPE_BITS // 200
_SHAPE = np.sin(np.arange(1, _SIGNS + 1) ** 2).astype(np.float32)
_MOST_LANDMARKS, _CHUNK = 2**21, 2**20
#: The shares of differing phase bits that prove a match twice over, and alone. Chance is a half.
_ALIKE, _SAME = 0.33, 0.08
_TRIED, _BETWEEN = 4, 8


class Overlap(NamedTuple):
    one: int
    other: int
    #: The sample of `one` at which `other` starts. It may be negative.
    offset: int


def find(
    samples: NDArray[np.float32], lengths: Sequence[int], channels: Sequence[int]
) -> Landmarks:
    spacing = int(np.clip(len(samples) * len(channels) // (3 * _MOST_LANDMARKS), 24, 1024))

    def in_chunk(place: tuple[int, int]) -> Landmarks:
        start, channel = place
        steps = np.diff(np.asarray(samples[start : start + _CHUNK, channel]))
        return _in_steps(steps, spacing, start, channel)

    with threads() as pool:
        chunks = product(range(0, len(samples), _CHUNK), channels)
        found = [np.zeros(0, LANDMARK), *pool.map(in_chunk, chunks)]
    marks, ends = np.concatenate(found), np.cumsum(lengths)
    marks = marks[marks["sample"] + _PROBE < ends[recording_of(marks, lengths)]]
    # What recurs within one recording is the machine's doing, and tells no recording from another.
    owners = (recording_of(marks, lengths) * len(channels) + marks["channel"]).astype(np.uint64)
    kinds = (marks["key"] >> _SHAPE_BITS << _SHAPE_BITS) + owners % 2**_SHAPE_BITS
    _, kind, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    marks = marks[counts[kind] == 1]
    return np.asarray(marks[np.argsort(marks["key"], kind="stable")])


def recording_of(marks: Landmarks, lengths: Sequence[int]) -> Indices:
    return np.searchsorted(np.cumsum(lengths), marks["sample"], side="right")


def overlaps(
    samples: NDArray[np.float32], lengths: Sequence[int], marks: Landmarks
) -> list[Overlap]:
    keys, owners = marks["key"], recording_of(marks, lengths)
    pairs = [np.zeros((2, 0), np.int64)]
    for distance in (1, 2):
        near = alike(keys[:-distance], keys[distance:]) & (owners[:-distance] != owners[distance:])
        pairs.append(np.flatnonzero(near) + np.array([[0], [distance]]))
    both = np.concatenate(pairs, 1)
    one, other = np.where(owners[both[0]] < owners[both[1]], both, both[::-1])
    places = marks["sample"] - np.cumsum([0, *lengths])[owners]
    claims = np.stack([owners[one], owners[other], places[one] - places[other]], 1)

    def differing(tried: Indices) -> NDArray[np.uint8]:
        return phases(samples, marks[one[tried]]) ^ phases(samples, marks[other[tried]])

    def holds_between(rows: Indices) -> bool:
        """Two knocks may be alike, but then the quiet between them is not."""
        ours, theirs = (marks[side[rows[[0] * _BETWEEN]]] for side in (one, other))
        reach = marks["sample"][one[rows]] - ours["sample"][0]
        shift = np.linspace(reach.min(), reach.max(), _BETWEEN + 2)[1:-1].astype(np.int64)
        ours["sample"] += shift
        theirs["sample"] += shift
        shares = _share(phases(samples, ours) ^ phases(samples, theirs))
        return bool(np.mean(np.minimum(shares, 1 - shares) < _ALIKE) >= 0.75)

    found = confirmed(claims, differing, alone=False)
    return [Overlap(*claims[rows[0]].tolist()) for rows in found if holds_between(rows)]


def alike(one: NDArray[np.uint64], other: NDArray[np.uint64]) -> NDArray[np.bool_]:
    return np.asarray(np.maximum(one, other) - np.minimum(one, other) <= _SHAPE_TOLERANCE)


def nearest(marks: Landmarks, keys: NDArray[np.uint64], reach: int = 8) -> tuple[Indices, Indices]:
    """Pairs of an index into `keys` and a landmark whose key is alike."""
    known = np.ascontiguousarray(marks["key"])
    around = np.searchsorted(known, keys)[:, None] + np.arange(-reach, reach)
    asked, place = np.nonzero((around >= 0) & (around < len(known)))
    found = around[asked, place]
    close = alike(keys[asked], known[found])
    return asked[close], found[close]


def phases(samples: NDArray[np.float32], marks: Landmarks) -> NDArray[np.uint8]:
    """For each landmark, the quadrant of every frequency's phase after it, as packed bits."""
    rows = marks["sample"][:, None] + np.arange(_PROBE + 1)
    steps = np.diff(samples[rows, marks["channel"][:, None]].astype(np.float64))
    spectra = np.fft.rfft(steps * np.where(steps[:, :1] < 0, -1, 1) * np.hanning(_PROBE))[:, :-1]
    return np.packbits(np.concatenate([spectra.real, spectra.imag], 1) > 0, axis=1)


def confirmed(
    claims: Indices, differing: Callable[[Indices], NDArray[np.uint8]], *, alone: bool
) -> list[Indices]:
    """For each distinct claim that its landmarks' phases bear out, the rows that make it.

    `differing` gives the bits that differ, for some rows. With `alone`, one landmark may suffice.
    """
    order = np.lexsort(claims.T)
    starts = np.flatnonzero(np.diff(claims[order], axis=0, prepend=-(2**62)).any(1))
    counts = np.diff(starts, append=len(order))
    enough = counts >= (1 if alone else 2)
    starts, counts = starts[enough], counts[enough]
    claim, turn = np.nonzero(np.arange(_TRIED) < counts[:, None])
    tried = order[starts[claim] + turn * np.maximum(counts[claim] // _TRIED, 1)]
    pieces = np.array_split(tried, len(tried) // 4096 + 1)
    shares = np.concatenate([_share(differing(piece)) for piece in pieces])
    proof = np.bincount(claim, (shares < _ALIKE) * 1 + (shares < _SAME) * alone, len(starts))
    return [order[at : at + count] for at, count in zip(starts[proof >= 2], counts[proof >= 2])]


def _share(bits: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(np.bitwise_count(bits).sum(1) / _PROBE)


def _in_steps(steps: NDArray[np.float32], spacing: int, start: int, channel: int) -> Landmarks:
    count = max(0, len(steps) - _SIGNS - 1) // spacing
    if count < 3:
        return np.zeros(0, LANDMARK)
    blocks = np.abs(steps[: count * spacing]).reshape(count, spacing)
    places = blocks.argmax(1) + spacing * np.arange(count)
    peaks = blocks.ravel()[places]
    places = places[1:-1][(peaks[1:-1] > peaks[:-2]) & (peaks[1:-1] >= peaks[2:])]
    after = sliding_window_view(steps, _SIGNS)[places + 1] / steps[places, None]
    signs = np.zeros((len(places), 8), np.uint8)
    signs[:, : _SIGNS // 8] = np.packbits(after > 0, axis=1)
    # Within one pattern of signs, the closest shapes sort side by side.
    sizes = np.sqrt(np.einsum("ij,ij->i", after, after)) * np.linalg.norm(_SHAPE)
    shape = np.tanh(4 * np.einsum("ij,j->i", after, _SHAPE) / np.maximum(sizes, 1e-30)) * 0.49 + 0.5
    marks = np.zeros(len(places), LANDMARK)
    marks["key"] = signs.view(">u8")[:, 0] + (shape * 2**_SHAPE_BITS).astype(np.uint64)
    marks["sample"], marks["channel"] = start + places, channel
    # Silence and square waves look alike in every recording.
    return np.asarray(marks[np.count_nonzero(after, axis=1) > _SIGNS // 2])
