"""`gearzoo evaluate`: a trained model on other data, other conditions, or added noise."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch

from gearzoo.config import overrides as configs
from gearzoo.config.overrides import Overrides, Plugins, Settings
from gearzoo.config.schema import build
from gearzoo.core.errors import UserError
from gearzoo.core.files import begins_with, check_replaceable, write_json
from gearzoo.core.names import class_numbers, healthy_class, name_key
from gearzoo.data.augment import add_noise
from gearzoo.data.corpus import Corpus, load_corpus
from gearzoo.data.factory import create_data
from gearzoo.data.loader import ByRecording, WindowLoader, evaluation_batch
from gearzoo.data.module import VibrationData
from gearzoo.data.recording import short_titles
from gearzoo.data.selection import Selection
from gearzoo.data.windows import Indices, Span, cut
from gearzoo.inference.loading import model_from
from gearzoo.models.classifier import Classifier
from gearzoo.models.ensemble import model_id
from gearzoo.tasks.classification import (
    check_finite,
    confusion_counts,
    predictions_of,
    split_metrics,
)
from gearzoo.tasks.scoring import score

#: A checkpoint never starts a download, and its channels and variable are in its spec.
_NOT_INHERITED = (
    "download",
    "mirror",
    "channels",
    "variable",
    "adapt",
    "unlabelled",
    "healthy_only",
    "healthy",
)


@dataclass(frozen=True)
class EvaluationSettings(Plugins):
    #: Signal-to-noise ratios in dB, at which to score beside the clean signal.
    snr: tuple[float, ...] = ()
    #: Also score the samples that the model trained or validated on.
    include_seen: bool = False
    #: A JSON file for the results.
    output: str | None = None


class EvaluatedData(TypedDict):
    name: str
    simulated: bool
    split: str
    window: int
    channels: list[int]


class NoiseLevel(TypedDict):
    snr_db: float | None
    metrics: dict[str, float]
    confusion: list[list[int]]
    #: The diagnosis of each recording that was got wrong.
    wrong_files: dict[str, str]


class Evaluation(TypedDict):
    data: EvaluatedData
    classes: list[str]
    windows: int
    results: list[NoiseLevel]
    notes: list[str]
    model: str


def evaluate(
    checkpoint: Classifier | str | Path, overrides: Overrides = (), *, ensemble: bool = False
) -> Evaluation:
    """Score every window that the model has not seen.

    Args:
        checkpoint: A checkpoint or a run's folder.
        overrides: `data.*`, which starts from the training run's, and `snr`, `include_seen`,
            `output` and `plugins`.
        ensemble: Use all seeds of the run's folder.

    Example:
        >>> outcome = gearzoo.evaluate("mine", ["data.root=next_month", "snr=[10]"])
        >>> [result["metrics"]["test/file_accuracy"] for result in outcome["results"]]
        [1.0, 0.95]
    """
    tree = configs.parse_overrides(overrides)
    asked = tree.pop("data", {})
    options = build(EvaluationSettings, tree)
    output = Path(options.output).expanduser() if options.output else None
    if output:
        ours = begins_with(r'\{\s*"data": \{\s*"name": .*"simulated": .*"classes": ')
        check_replaceable(output, "an evaluation", ours)
    model = model_from(checkpoint, ensemble=ensemble)
    spec, (name, data, selection) = model.spec, _open(model, asked)
    classes = _classes(model, data)
    source = replace(data.signal_source, selection=selection, window=spec.window, turns=spec.turns)
    corpus, kinematics = source.corpus, source.kinematics(spec, model.required_orders)
    spans = whole = [Span(number, 0, length) for number, length in enumerate(corpus.lengths)]
    if not options.include_seen:
        spans = source.unseen(model.provenance, _digests_as_trained(data, selection))
    windows = cut([s for s in spans if classes[s.recording] >= 0], spec.window, spec.window)
    if not len(windows):
        raise UserError(
            "The model trained on all of this data. Use other data, or include_seen=true."
        )
    starts = torch.from_numpy(corpus.offsets[windows.recording] + windows.start)
    labels = torch.from_numpy(classes[windows.recording])
    loader = WindowLoader(
        corpus.tensor(),
        spec.window,
        starts,
        labels,
        evaluation_batch(spec),
        kinematics=kinematics,
        by_recording=ByRecording(corpus.offsets, {"rpm": source.speeds}),
    )
    titles, results = short_titles(data.table), list[NoiseLevel]()
    for snr in (None, *options.snr):
        noise = torch.Generator().manual_seed(0)
        batches = (
            b if snr is None else replace(b, windows=add_noise(b.windows, snr, noise))
            for b in loader
        )
        scored = check_finite(score(model, batches), "test")
        found = predictions_of(
            scored, model.temperature, windows.recording, windows.start, np.arange(len(titles))
        )
        metrics = split_metrics(scored, spec, model.temperature, "test")
        verdicts = zip(found.recording[found.firsts], found.verdicts.names(spec.classes))
        results.append(
            {
                "snr_db": snr,
                "metrics": metrics | found.file_metrics(_healthy(model, data)),
                "confusion": confusion_counts(scored),
                "wrong_files": {
                    titles[r]: said for r, said in verdicts if said != spec.classes[classes[r]]
                },
            }
        )
    left_out = len(set(whole) - set(spans))
    outcome: Evaluation = {
        "data": _described(name, data, corpus, spec.window, options),
        "classes": list(spec.classes),
        "windows": len(windows),
        "results": results,
        "notes": [f"Left out what the model saw of {left_out} recording(s)."] if left_out else [],
        "model": model_id(model),
    }
    if output:
        write_json(output, outcome)
    return outcome


def _open(model: Classifier, asked: Settings) -> tuple[str, VibrationData, Selection]:
    """The data, and how to read it with the model's channels and at its rate."""
    spec = model.spec
    if str(asked.get("window", spec.window)) != str(spec.window):
        raise UserError(f"This model's window is {spec.window}. Leave data.window out.")
    if "turns" in asked:
        raise UserError("The model decides on order tracking. Leave data.turns out.")
    if split_keys := {"protocol", "holdout", "validate_on", "folds"} & set(asked):
        raise UserError(
            f"data.{min(split_keys)} does not apply: every unseen window is scored. Choose "
            "conditions with the dataset's own keys, or with a manifest."
        )
    stored = model.provenance.get("data", {}).items()
    trained = {k: v for k, v in stored if k not in _NOT_INHERITED}
    if asked.keys() & {"root", "dataset"}:  # Another machine has its own speed and geometry.
        trained = {key: value for key, value in trained.items() if key not in ("rpm", "orders")}
    options = configs.override({"data": trained}, {"data": asked})["data"]
    if "name" not in options:
        raise UserError("This checkpoint does not name its data. Add data=NAME and data.root=DIR.")
    name = str(options.pop("name"))
    data = create_data(name, **options)
    channels = data.channels if "channels" in asked else None
    return name, data, replace(data.selection(), channels=channels, model=spec)


def _digests_as_trained(data: VibrationData, selection: Selection) -> list[str]:
    """A recording that trained is seen, whichever of its channels are asked for."""
    with suppress(UserError):
        if selection.channels:
            return load_corpus(data.table, replace(selection, channels=None)).facts.digests
    return []


def _classes(model: Classifier, data: VibrationData) -> Indices:
    """Each recording's class in the model, or -1 if it has no label."""
    spec, labels = model.spec, [str(row.label) for row in data.table if row.label != ""]
    if spec.detects:
        healthy = {
            name_key(str(name)) for name in (healthy_class(labels, data.healthy), spec.healthy)
        }
        numbers = iter([int(name_key(label) not in healthy) for label in labels])
    else:
        numbers = iter(class_numbers(labels, spec.classes))
    return np.array([-1 if row.label == "" else next(numbers) for row in data.table])


def _healthy(model: Classifier, data: VibrationData) -> int | None:
    if model.spec.detects:
        return 0
    name = healthy_class(model.spec.classes, data.healthy or model.spec.healthy)
    return None if name is None else model.spec.classes.index(name)


def _described(
    name: str, data: VibrationData, corpus: Corpus, window: int, options: EvaluationSettings
) -> EvaluatedData:
    return {
        "name": name,
        "simulated": data.simulated,
        "split": "everything" if options.include_seen else "all that the model has not seen",
        "window": window,
        "channels": list(corpus.facts.plan.columns),
    }
