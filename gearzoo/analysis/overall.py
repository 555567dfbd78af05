"""One ranking over several folds and datasets, of the settings that were run on all of them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

import numpy as np

from gearzoo.analysis.runs import Finished
from gearzoo.analysis.significance import METRIC, adjusted, beaten, verdict
from gearzoo.core.files import digest
from gearzoo.core.statistics import Floats, Statistic, paired, statistic
from gearzoo.core.tables import Row, interval, percent

EXPLANATION = (
    "Ranked by the mean balanced accuracy over the tests that all of them ran, in %, with an "
    "interval over those tests. Differences are paired by test. Folds of one dataset share "
    "training data, so they get Nadeau and Bengio's corrected t-test; several datasets get "
    "Wilcoxon's signed-rank test. Holm's correction covers all pairs."
)
#: The runs of the same settings, by their test's fingerprint.
Entrant = dict[str, list[Finished]]


class Overall(Statistic):
    #: Which of the overall rankings this is in, from 0. Most comparisons have one.
    table: int
    rank: int
    name: str
    #: What `values` are of.
    tests: list[str]
    simulated: bool
    worst: float
    p_against_best: float | None
    beats_ranks: list[int]


def rank_overall(runs: Sequence[Finished]) -> Iterator[tuple[Finished, Overall]]:
    entrants: dict[str, Entrant] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        entrants[digest(run.approach())][run.summary["data"]["test_fingerprint"]].append(run)
    fields: list[tuple[list[str], list[Entrant]]] = []
    for entrant in sorted((e for e in entrants.values() if len(e) > 1), key=len, reverse=True):
        for tests, members in fields:
            if len(shared := [test for test in tests if test in entrant]) > 1:
                tests[:] = shared
                members.append(entrant)
                break
        else:
            fields.append((list(entrant), [entrant]))
    for number, (tests, members) in enumerate(fields):
        for entrant, place in _rank(number, tests, members):
            yield from ((run, place) for test in tests for run in entrant[test])


def readable(place: Overall) -> Row:
    return {
        "rank": place["rank"],
        "model": place["name"],
        "mean": percent(place["mean"]),
        "95 % over tests": interval(place["ci95"]),
        "worst": f"{percent(place['worst'])} at {place['tests'][int(np.argmin(place['values']))]}",
        "gap to the best": "" if place["rank"] == 1 else verdict(place["p_against_best"]),
        "really beats ranks": ", ".join(map(str, place["beats_ranks"])),
    }


def title(table: Sequence[Overall]) -> str:
    simulated = " (with SIMULATED data)" if table[0]["simulated"] else ""
    return f"Over {len(table[0]['tests'])} tests{simulated}: {'; '.join(table[0]['tests'])}"


def _rank(
    table: int, tests: list[str], entrants: list[Entrant]
) -> Iterator[tuple[Entrant, Overall]]:
    def scores(entrant: Entrant) -> Floats:
        means = (fmean(run.summary["metrics"][METRIC]["mean"] for run in entrant[t]) for t in tests)
        return np.fromiter(means, np.float64)

    entrants = sorted(entrants, key=lambda entrant: -scores(entrant).mean())
    examples = [entrants[0][test][0] for test in tests]
    data = [run.summary["data"] for run in examples]
    one_dataset = len({(d["name"], tuple(d["classes"])) for d in data}) == 1
    p_values = adjusted(
        {
            (a, b): _p_value(scores(entrants[a]) - scores(entrants[b]), one_dataset)
            for a, b in combinations(range(len(entrants)), 2)
        }
    )
    titles = [f"{d['protocol']} {d['holdout']}" if d.get("holdout") else d["split"] for d in data]
    titles = titles if one_dataset else [f"{d['name']}, {t}" for d, t in zip(data, titles)]
    names = _names([entrant[tests[0]][0] for entrant in entrants])
    for place, (entrant, name) in enumerate(zip(entrants, names)):
        values = scores(entrant).tolist()
        yield (
            entrant,
            {
                "table": table,
                "rank": place + 1,
                "name": name,
                "tests": titles,
                "simulated": any(d["simulated"] for d in data),
                **statistic(values, 0, 1),
                "worst": min(values),
                "p_against_best": p_values.get((0, place)),
                "beats_ranks": beaten(place, p_values),
            },
        )


def _p_value(differences: Floats, one_dataset: bool) -> float | None:
    count = len(differences)
    if one_dataset:
        return paired(differences, np.full(count, 1 / count), inflation=1 + count / (count - 1))
    from scipy.stats import wilcoxon

    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0


def _names(runs: Sequence[Finished]) -> list[str]:
    """Each model's name, with the settings that tell it from others of that name."""
    approaches, names = [run.approach() for run in runs], []
    for run, own in zip(runs, approaches):
        rivals = [other for other in approaches if other.get("model.name") == own.get("model.name")]
        varied = [f"{k}={v}" for k, v in own.items() if any(r.get(k) != v for r in rivals)]
        names.append(
            f"{run.summary['model']} ({', '.join(varied)})" if varied else run.summary["model"]
        )
    return names
