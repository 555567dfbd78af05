"""Order tracking: resampling by angle, so that a window is so many turns at any speed."""

import hashlib
import io
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from gearzoo.core.errors import UserError
from gearzoo.core.files import digest, read_json, write_json
from gearzoo.data.cache import cached
from gearzoo.data.corpus import Corpus
from gearzoo.data.landmarks import Overlap
from gearzoo.data.resampling import low_pass
from gearzoo.data.shafts import Shaft

_BLOCK, _MARGIN = 2**15, 64
#: Interpolation is exact enough on a signal at this multiple of its rate.
_OVERSAMPLING = 4
_MOST_SAMPLES_A_STEP = 256


def by_angle(
    source: str, samples: NDArray[np.float32], rate: float, shaft: Shaft, per_turn: float
) -> NDArray[np.float32]:
    """`(samples, channels)` at `per_turn` samples a turn. Orders above half of that are removed."""
    from scipy.interpolate import PchipInterpolator
    from scipy.ndimage import map_coordinates
    from scipy.signal import resample_poly

    count = int(shaft.turns[-1] * per_turn)
    if not (
        np.diff(shaft.turns) * per_turn * _MOST_SAMPLES_A_STEP > np.diff(shaft.seconds) * rate
    ).all():
        raise UserError(
            f"The shaft of {source} stands still or turns too slowly for {per_turn:g} samples a "
            "turn. Cut that part out, lower data.turns, or raise data.window."
        )
    if count > 2**27 // samples.shape[1]:
        raise UserError(
            f"{source} would take over 512 MiB by angle. Split it, or raise data.turns."
        )
    place = PchipInterpolator(shaft.turns, shaft.seconds * rate)
    offset, tracked = (
        samples.mean(0, dtype=np.float64),
        np.empty((count, samples.shape[1]), np.float32),
    )
    smooth = low_pass(1.1 / _OVERSAMPLING, 0.18)
    for start in range(0, count, _BLOCK):
        stop = min(count, start + _BLOCK)
        # First at steps no longer than the recording's own, so that nothing aliases on the way.
        steps = np.arange(start - _MARGIN, stop + _MARGIN + 1)
        finer = math.ceil(1.2 * np.diff(place(np.clip(steps / per_turn, 0, shaft.turns[-1]))).max())
        turns = np.arange(steps[0] * finer, steps[-1] * finer) / (finer * per_turn)
        places = place(np.clip(turns, 0, shaft.turns[-1]))
        first = max(0, int(places[0]) - _MARGIN)
        piece = samples[first : int(places[-1]) + _MARGIN] - offset
        for channel, values in enumerate(resample_poly(piece, _OVERSAMPLING, 1, window=smooth).T):
            dense = map_coordinates(values, [(places - first) * _OVERSAMPLING], mode="nearest")
            if finer > 1:
                dense = resample_poly(dense, 1, finer, window=low_pass(1 / finer, 0.15))
            tracked[start:stop, channel] = dense[_MARGIN:-_MARGIN] + offset[channel]
    return tracked


def track(corpus: Corpus, shafts: Sequence[Shaft], per_turn: float) -> Corpus:
    """The corpus by angle. It is cached beside the one by time, if that is."""
    rate = corpus.sample_rate or 1.0

    def write(sink: BinaryIO) -> list[tuple[int, str]]:
        written = []
        for source, shaft, at, length in zip(
            corpus.sources, shafts, corpus.offsets, corpus.lengths
        ):
            tracked = by_angle(source, corpus.samples[at : at + length], rate, shaft, per_turn)
            sink.write(tracked.data)
            written.append((len(tracked), hashlib.sha256(tracked.data).hexdigest()[:16]))
        return written

    def fill(folder: Path) -> None:
        with (folder / "samples.f32").open("wb") as sink:
            write_json(folder / "facts.json", write(sink))

    if isinstance(corpus.samples, np.memmap):
        key = [
            per_turn,
            corpus.facts.digests,
            digest([s.turns.tolist() + s.seconds.tolist() for s in shafts]),
        ]
        entry = cached("tracked", [], key, fill)
        samples: NDArray[np.float32] = np.memmap(entry / "samples.f32", np.float32, "r")
        written = read_json(entry / "facts.json")
    else:
        written = write(buffer := io.BytesIO())
        samples = np.frombuffer(buffer.getbuffer(), np.float32)
    lengths, digests = map(list, zip(*written))
    overlaps = [
        Overlap(
            one,
            other,
            round(
                per_turn
                * float(shafts[one].turns_at(at / rate) - shafts[other].turns_at(-at / rate))
            ),
        )
        for one, other, at in corpus.overlaps
    ]
    return replace(
        corpus,
        samples=samples.reshape(-1, corpus.samples.shape[1]),
        facts=replace(corpus.facts, lengths=lengths, digests=digests),
        overlaps=overlaps,
    )
