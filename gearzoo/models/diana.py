"""DIANA (divisive analysis) and the silhouette, for values on a line.

On a line, a splinter group starts at one end and takes its neighbours in order, so every cluster
is a run of the sorted values, and prefix sums give every mean distance: no n × n matrix is needed.
"""

from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = NDArray[np.float64]


def diana(values: ArrayLike, max_clusters: int) -> dict[int, tuple[Values, float]]:
    """For each k from 2: the k - 1 values that separate the clusters, and the mean silhouette."""
    ordered = np.sort(np.asarray(values, dtype=np.float64))
    centred = ordered - np.median(ordered)
    return {
        len(edges) - 1: (
            np.array([(ordered[edge - 1] + ordered[edge]) / 2 for edge in edges[1:-1]]),
            _silhouette(centred, edges),
        )
        for edges in islice(_divide(centred), max(0, max_clusters - 1))
    }


def _divide(ordered: Values) -> Iterator[list[int]]:
    edges = [0, len(ordered)]
    while True:
        start, stop = max(pairwise(edges), key=lambda run: ordered[run[1] - 1] - ordered[run[0]])
        if ordered[start] == ordered[stop - 1]:
            return
        run = ordered[start:stop]
        if run.mean() - run[0] >= run[-1] - run.mean():
            cut = start + _splinter_size(run)
        else:
            cut = stop - _splinter_size(-run[::-1])
        edges = sorted([*edges, cut])
        yield edges


def _splinter_size(run: Values) -> int:
    """How many of the lowest values leave: each goes while it is nearer those already gone."""
    gone = np.arange(1, len(run) - 1)
    totals = np.cumsum(run)
    to_splinter = run[gone] - totals[gone - 1] / gone
    to_rest = (totals[-1] - totals[gone]) / (len(run) - 1 - gone) - run[gone]
    stays = np.flatnonzero(to_rest <= to_splinter)
    return int(gone[stays[0]]) if len(stays) else len(run) - 1


def _silhouette(ordered: Values, edges: list[int]) -> float:
    runs = [ordered[start:stop] for start, stop in pairwise(edges)]
    means = [-np.inf, *(run.mean() for run in runs), np.inf]
    total = 0.0
    for index, run in enumerate(runs):
        if len(run) == 1:
            continue  # A lone value's silhouette is 0 by definition.
        rank, totals = np.arange(1, len(run) + 1), np.cumsum(run)
        within = ((2 * rank - len(run)) * run + totals[-1] - 2 * totals) / (len(run) - 1)
        between = np.minimum(run - means[index], means[index + 2] - run)
        total += float(np.sum((between - within) / np.maximum(np.maximum(within, between), 1e-300)))
    return total / len(ordered)
