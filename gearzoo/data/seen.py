"""What a model trained or validated on, kept with it so that no evaluation scores that again."""

import base64
from collections.abc import Sequence

import numpy as np

from gearzoo.core.provenance import Provenance
from gearzoo.data import landmarks
from gearzoo.data.corpus import Corpus
from gearzoo.data.windows import Indices, Span

#: A landmark, with its distances from its recording's start and to the end of what was seen.
_REMEMBERED = np.dtype([("key", "<u8"), ("before", "<u4"), ("after", "<u4"), ("phases", "u1", 32)])
_BUDGET, _FEWEST_A_RECORDING, _MOST = 1024, 4, 2**16


def remember(corpus: Corpus, reach: Indices) -> Provenance:
    """`reach` is, for each recording, the sample up to which it was seen."""
    owners = landmarks.recording_of(corpus.landmarks, corpus.lengths)
    before = corpus.landmarks["sample"] - corpus.offsets[owners]
    inside = np.flatnonzero(before < reach[owners])
    inside = inside[np.lexsort([before[inside], owners[inside]])]
    _, firsts, counts = np.unique(owners[inside], return_index=True, return_counts=True)
    shares = np.maximum(counts * _BUDGET // max(1, len(inside)), _FEWEST_A_RECORDING)
    spread = [
        first + np.unique((np.arange(share) + 0.5) * count // share).astype(int)
        for first, count, share in zip(firsts, counts, shares)
    ]
    kept = inside[np.concatenate([np.zeros(0, int), *spread])]
    kept = kept[:: len(kept) // _MOST + 1]
    marks = np.zeros(len(kept), _REMEMBERED)
    marks["key"], marks["before"] = corpus.landmarks["key"][kept], before[kept]
    marks["after"] = reach[owners[kept]] - before[kept]
    marks["phases"] = landmarks.phases(corpus.samples, corpus.landmarks[kept])
    whole = {content: end for content, end in zip(corpus.facts.digests, reach.tolist()) if end}
    return {"seen": whole, "landmarks": base64.b64encode(marks.tobytes()).decode()}


def joined(earlier: Provenance, later: Provenance) -> Provenance:
    """What a model has seen after training on both."""
    ends = [record.get("seen", {}) for record in (earlier, later)]
    marks = [_marks(record) for record in (earlier, later)]
    both = np.unique(np.concatenate(marks)) if len(marks[0]) else marks[1]
    return {
        "seen": {key: max(end.get(key, 0) for end in ends) for key in ends[0] | ends[1]},
        "landmarks": base64.b64encode(both.tobytes()).decode(),
    }


def unseen_spans(corpus: Corpus, provenance: Provenance, aliases: Sequence[str] = ()) -> list[Span]:
    """The rest of each recording. `aliases` are the recordings' digests under other channels."""
    ends, marks = provenance.get("seen", {}), _marks(provenance)
    seen = [
        [(0, max(ends.get(content, 0) for content in contents))]
        for contents in zip(corpus.facts.digests, aliases or corpus.facts.digests)
    ]
    asked, found = landmarks.nearest(corpus.landmarks, marks["key"])
    hits, known = corpus.landmarks[found], marks[asked]
    owners = landmarks.recording_of(hits, corpus.lengths)
    places = hits["sample"] - corpus.offsets[owners]
    claims = np.stack([owners, places - known["before"], places + known["after"]], 1)

    def differing(tried: Indices) -> np.ndarray:
        return np.asarray(landmarks.phases(corpus.samples, hits[tried]) ^ known["phases"][tried])

    for rows in landmarks.confirmed(claims, differing, alone=True):
        recording, start, stop = claims[rows[0]].tolist()
        seen[recording].append((start, stop))
    spans = []
    for recording, (length, stretches) in enumerate(zip(corpus.lengths, seen)):
        free = 0
        for start, stop in [*sorted(stretches), (length, length)]:
            if start > free:
                spans.append(Span(recording, free, start))
            free = max(free, stop)
    return spans


def _marks(provenance: Provenance) -> np.ndarray:
    return np.frombuffer(base64.b64decode(provenance.get("landmarks", "")), _REMEMBERED)
