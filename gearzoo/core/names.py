"""Telling when two of a user's spellings are one name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from gearzoo.core.errors import UserError, unknown

#: To a detector, the one class of all faults.
ANOMALOUS = "anomalous"


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for names that differ in case, Unicode form, spacing, or `1` against `1.0`."""
    text = unicodedata.normalize("NFKC", name).casefold()
    text = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    # A hyphen before a digit may be a sign.
    text = " ".join(re.sub(r"[_\x00-\x1f]|(?<=\w)-(?=[^\W\d])", " ", text).split())
    return re.sub(r"(?<=\d)\.0+$|(?<=\w)\.$", "", text)


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each spelling, the commonest spelling of the same name."""
    counts, alike = Counter(names), defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name.swapcase())):
        alike[name_key(name)].append(name)
    return {name: spellings[0] for spellings in alike.values() for name in spellings}


def class_numbers(labels: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Where each label is among a model's classes."""
    numbers = {name_key(name): number for number, name in enumerate(classes)}
    exact = {name: number for number, name in enumerate(classes)}
    found = []
    for label in labels:
        if label not in exact and name_key(label) not in numbers:
            raise UserError(f"Classes are matched by name. {unknown('class', label, classes)}")
        found.append(exact[label] if label in exact else numbers[name_key(label)])
    return found


def healthy_class(classes: Sequence[str], named: str | None = None) -> str | None:
    """The class that `data.healthy` names, or by default the one called healthy or normal."""
    by_key = {name_key(name): name for name in classes}
    if named is None:
        return by_key.get("healthy") or by_key.get("normal")
    if name_key(named) not in by_key:
        raise unknown("data.healthy", named, classes)
    return by_key[name_key(named)]
