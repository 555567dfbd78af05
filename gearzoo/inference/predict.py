"""`gearzoo predict`: a diagnosis for each file."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from gearzoo.config.overrides import Overrides, Plugins, Settings, parse_overrides, section
from gearzoo.config.schema import build
from gearzoo.core.errors import UserError
from gearzoo.core.terminal import tracked
from gearzoo.data.listing import recordings_at
from gearzoo.data.recording import Recording
from gearzoo.data.selection import FileSettings
from gearzoo.data.streaming import batches_of
from gearzoo.inference.loading import model_from
from gearzoo.models.classifier import Classifier
from gearzoo.models.ensemble import model_id
from gearzoo.tasks.calibration import calibrated
from gearzoo.tasks.scoring import score
from gearzoo.tasks.verdicts import decide

Signal = str | Path | NDArray[Any]


class Diagnosis(TypedDict):
    file: str
    #: These two are given with `per_window`.
    window: NotRequired[int]
    start: NotRequired[int]
    label: str | None
    confidence: float | None
    components: NotRequired[list[str]]
    unfamiliar: NotRequired[bool]
    probabilities: NotRequired[dict[str, float]]
    windows: NotRequired[int]
    unfamiliar_share: NotRequired[float]
    #: The likeliest class, which an unfamiliar file has too.
    nearest: NotRequired[str]
    #: The windows' median. Above 1 is anomalous to a detector, and unfamiliar to other models.
    score: NotRequired[float | None]
    #: Its name and a hash of its weights.
    model: NotRequired[str]
    error: NotRequired[str]


def predict(
    model: Classifier | str | Path,
    files: Iterable[Signal] | Signal,
    overrides: Overrides = (),
    *,
    per_window: bool = False,
    ensemble: bool = False,
) -> list[Diagnosis]:
    """A row per file, with its `label` and `confidence`.

    Input unlike the training data is labelled `unfamiliar`. A file that cannot be read gets a row
    with `error`, and costs the others nothing.

    Args:
        model: A model, a checkpoint or a run's folder.
        files: Files, folders, manifests, or arrays whose longer axis is time.
        overrides: `plugins`, and the `data.*` keys of files unlike the training files.
        per_window: Give a row per window instead.
        ensemble: Use all seeds of the run's folder.

    Example:
        >>> (row,) = gearzoo.predict("mine/model.ckpt", "new.csv")
        >>> row["label"]
        'worn'
    """
    tree = parse_overrides(overrides)
    build(Plugins, {key: value for key, value in tree.items() if key != "data"})
    model = model_from(model, ensemble=ensemble)
    settings = settings_for(model, section(tree, "data"))
    if isinstance(files, np.ndarray) and files.ndim < 3:
        files = [files]
    signals = [files] if isinstance(files, str | Path) else list(files)
    if not signals:
        raise UserError("There is nothing to diagnose. Name at least one file.")
    rows: list[Diagnosis] = []
    for title, found in tracked(list(_recordings(signals)), "files"):
        try:
            if isinstance(found, UserError):
                raise found
            rows += diagnose(model, found, settings, title, per_window=per_window)
        except UserError as error:
            rows.append({"file": title, "label": None, "confidence": None, "error": str(error)})
    identity = model_id(model)
    return [row | {"model": identity} for row in rows]


def _recordings(signals: Iterable[Signal]) -> Iterator[tuple[str, Recording | UserError]]:
    for number, signal in enumerate(signals):
        if not isinstance(signal, str | Path):
            yield f"array {number}", Recording(np.asarray(signal), "")
            continue
        path = Path(signal).expanduser()
        try:
            yield from (
                (str(signal) if r.path == path else r.title(0), r) for r in recordings_at(path)
            )
        except UserError as error:
            yield str(signal), error


def settings_for(model: Classifier, given: Settings) -> FileSettings:
    """A tachometer is read as it was in training. Speeds and orders are each file's own."""
    trained = model.provenance.get("data", {})
    inherited = {
        key: trained[key] for key in ("pulses_per_turn",) if key in trained and "rpm" not in given
    }
    settings = build(FileSettings, inherited | given, "data.")
    settings.selection(model.spec)  # Refuses another number of channels.
    return settings


def diagnose(
    model: Classifier, recording: Recording, settings: FileSettings, title: str, *, per_window: bool
) -> Iterator[Diagnosis]:
    batches = batches_of(
        recording, settings, model.spec, model.required_orders, with_speed=model.novelty.active
    )
    scored = score(model, batches)
    assert scored.score is not None
    shown = (scored.score if per_window else scored.score.nanmedian()[None]).tolist()
    spec, strange = model.spec, scored.unfamiliar.numpy()
    owner = np.arange(len(strange)) if per_window else np.zeros(len(strange), np.int64)
    verdicts = decide(calibrated(scored.scores, model.temperature).numpy(), strange, owner)
    faulty: NDArray[np.bool_] | None = None
    if scored.components is not None and scored.components.shape[1]:
        chances = decide(scored.components.numpy(), strange, owner).probabilities
        faulty = (chances > 0.5) & ~verdicts.unfamiliar[:, None]
    nearest = verdicts.nearest
    for n, (label, confidence) in enumerate(zip(verdicts.names(spec.classes), verdicts.confidence)):
        place = {"window": n, "start": n * spec.window} if per_window else {}
        row = Diagnosis(file=title, **place, label=label, confidence=float(confidence))  # type: ignore[typeddict-item]
        if faulty is not None:
            row["components"] = [name for name, found in zip(spec.components, faulty[n]) if found]
        row["unfamiliar"] = bool(verdicts.unfamiliar[n])
        row["probabilities"] = dict(zip(spec.classes, verdicts.probabilities[n].tolist()))
        if not per_window:
            row |= {"windows": len(strange), "unfamiliar_share": float(strange.mean())}
        row["nearest"] = spec.classes[nearest[n]]
        row["score"] = shown[n] if math.isfinite(shown[n]) else None
        yield row
