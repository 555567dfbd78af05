"""`gearzoo evaluate`: a trained model on other data, other conditions, or added noise."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from gearzoo import config as configs
from gearzoo.config import Overrides, Tree
from gearzoo.data.augment import add_noise
from gearzoo.data.corpus import Corpus, check_lengths, load_corpus
from gearzoo.data.loader import WindowLoader, evaluation_batch
from gearzoo.data.module import VibrationData
from gearzoo.data.windows import Span, cut
from gearzoo.errors import UserError, unknown
from gearzoo.files import write_json
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.options import check_options
from gearzoo.registry import create_data, load_plugins
from gearzoo.training.scoring import score


@dataclass(frozen=True)
class Evaluation:
    #: Signal-to-noise ratios in dB, at which to score beside the clean signal.
    snr: tuple[float, ...] = ()
    #: Also score the samples that the model trained or validated on.
    include_seen: bool = False
    #: A JSON file for the results.
    output: str | None = None
    plugins: tuple[str, ...] = ()


def evaluate(checkpoint: str | Path, overrides: Overrides = ()) -> Tree:
    """Score every window that the model has not seen. `data.*` starts from its training data's."""
    tree = configs.parse_overrides(overrides)
    asked = tree.pop("data", {})
    options = Evaluation(**check_options(Evaluation, tree))
    load_plugins(options.plugins)
    model = load_model(checkpoint)
    spec = model.spec
    name, data, corpus = _open(model, asked)
    for label in dict.fromkeys(row.label for row in data.table):
        if label not in spec.classes:
            raise UserError(f"Classes are matched by name. {unknown('class', label, spec.classes)}")
    seen = {} if options.include_seen else model.provenance.get("seen", {})
    firsts = [seen.get(content, 0) for content in corpus.digests]
    spans = [Span(*span) for span in zip(range(len(firsts)), firsts, corpus.lengths)]
    windows = cut(spans, spec.window, spec.window)
    if not len(windows):
        raise UserError(
            "The model trained on all of this data. Use other data, or include_seen=true."
        )
    labels = np.array([spec.classes.index(row.label) for row in data.table])[windows.recording]
    starts = corpus.offsets[windows.recording] + windows.start
    loader = WindowLoader(
        corpus.tensor(),
        spec.window,
        torch.tensor(starts),
        torch.tensor(labels),
        evaluation_batch(spec),
    )
    results = []
    for snr in (None, *options.snr):
        noise = torch.Generator().manual_seed(0)
        scored = score(
            model, ((x if snr is None else add_noise(x, snr, noise), y) for x, y in loader)
        )
        metrics = scored.metrics(model, "test")
        results.append({"snr_db": snr, "metrics": metrics, "confusion": scored.confusion()})
    left_out = np.count_nonzero(firsts)
    outcome = {
        "data": {
            "name": name,
            "simulated": data.simulated,
            "split": "everything" if options.include_seen else "all that the model has not seen",
            "window": spec.window,
            "channels": corpus.columns,
        },
        "classes": list(spec.classes),
        "windows": len(windows),
        "results": results,
        "notes": [f"Left out what the model saw of {left_out} recording(s)."] if left_out else [],
    }
    if options.output:
        write_json(Path(options.output).expanduser(), outcome)
    return outcome


def _open(model: Classifier, asked: Tree) -> tuple[str, VibrationData, Corpus]:
    """The data, read with the model's channels and at its rate."""
    spec = model.spec
    if str(asked.get("window", spec.window)) != str(spec.window):
        raise UserError(f"This model's window is {spec.window}. Leave data.window out.")
    if split_keys := {"protocol", "holdout"} & set(asked):
        raise UserError(
            f"data.{min(split_keys)} does not apply: every unseen window is scored. Choose "
            "conditions with data.speeds and data.loads, or with a manifest."
        )
    # A checkpoint never starts a download.
    trained = {
        k: v for k, v in model.provenance.get("data", {}).items() if k not in ("download", "mirror")
    }
    options = configs.override({"data": trained}, {"data": asked})["data"]
    if "name" not in options:
        raise UserError("This checkpoint does not name its data. Add data=NAME and data.root=DIR.")
    name = str(options.pop("name"))
    data: VibrationData = create_data(name, **options)
    own = data.selection()
    selection = replace(
        own,
        channels=own.channels if "channels" in asked else spec.columns,
        names=() if "channels" in asked else spec.column_names,
        sample_rate=spec.sample_rate or own.sample_rate,
        unstated_rate=own.sample_rate,
        variable=own.variable or spec.variable,
    )
    corpus = load_corpus(data.table, selection)
    if len(corpus.columns) != spec.channels:
        raise UserError(
            f"The model takes {spec.channels} channel(s). List that many in data.channels."
        )
    check_lengths(corpus, spec.window)
    return name, data, corpus
