"""`gearzoo predict`: a diagnosis for each file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from gearzoo.config.overrides import Overrides, Plugins, Settings, parse_overrides, section
from gearzoo.config.schema import build
from gearzoo.core.errors import UserError
from gearzoo.data.listing import recordings_at
from gearzoo.data.recording import Recording
from gearzoo.data.selection import FileSettings
from gearzoo.data.streaming import batches_of
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.tasks.calibration import calibrated
from gearzoo.tasks.scoring import score
from gearzoo.tasks.verdicts import decide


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
    error: NotRequired[str]


def predict(
    model: Classifier | str | Path,
    files: Iterable[str | Path] | str | Path,
    overrides: Overrides = (),
    *,
    per_window: bool = False,
) -> list[Diagnosis]:
    """A row per file, with `file`, `label` and `confidence`.

    Input unlike the training data is labelled `unfamiliar`. A file that cannot be read gets a row
    with `error`, and costs the others nothing.

    Args:
        model: A model, a checkpoint or a run's folder.
        files: Files, folders or manifests.
        overrides: `plugins`, and the `data.*` keys of files unlike the training files.
        per_window: Give a row per window instead.

    Example:
        >>> (row,) = gearzoo.predict("mine/model.ckpt", "new.csv")
        >>> row["label"]
        'worn'
    """
    tree = parse_overrides(overrides)
    build(Plugins, {key: value for key, value in tree.items() if key != "data"})
    model = model if isinstance(model, Classifier) else load_model(model)
    settings = settings_for(model, section(tree, "data"))
    paths = [files] if isinstance(files, str | Path) else list(files)
    if not paths:
        raise UserError("There is nothing to diagnose. Name at least one file.")
    rows: list[Diagnosis] = []
    for path in paths:
        try:
            recordings = recordings_at(Path(path).expanduser())
        except UserError as error:
            recordings = []
            rows.append(_refused(str(path), error))
        for recording in recordings:
            title = str(path) if recording.path == Path(path).expanduser() else recording.title(0)
            try:
                rows += diagnose(model, recording, settings, title, per_window=per_window)
            except UserError as error:
                rows.append(_refused(title, error))
    return rows


def settings_for(model: Classifier, given: Settings) -> FileSettings:
    """A tachometer is read as it was in training. Speeds and orders are each file's own."""
    trained = model.provenance.get("data", {})
    inherited = {
        key: trained[key] for key in ("pulses_per_turn",) if key in trained and "rpm" not in given
    }
    settings = build(FileSettings, inherited | given, "data.")
    settings.selection(model.spec)  # Refuses another number of channels.
    return settings


def _refused(title: str, error: UserError) -> Diagnosis:
    return {"file": title, "label": None, "confidence": None, "error": str(error)}


def diagnose(
    model: Classifier, recording: Recording, settings: FileSettings, title: str, *, per_window: bool
) -> Iterator[Diagnosis]:
    scored = score(model, batches_of(recording, settings, model.spec, model.required_orders))
    spec, strange = model.spec, scored.unfamiliar.numpy()
    owner = np.arange(len(strange)) if per_window else np.zeros(len(strange), np.int64)
    verdicts = decide(calibrated(scored.scores, model.temperature).numpy(), strange, owner)
    faulty: NDArray[np.bool_] | None = None
    if scored.components is not None and scored.components.shape[1]:
        chances = decide(scored.components.numpy(), strange, owner).probabilities
        faulty = (chances > 0.5) & ~verdicts.unfamiliar[:, None]
    for n, (label, confidence) in enumerate(zip(verdicts.names(spec.classes), verdicts.confidence)):
        place = {"window": n, "start": n * spec.window} if per_window else {}
        row = Diagnosis(file=title, **place, label=label, confidence=float(confidence))  # type: ignore[typeddict-item]
        if faulty is not None:
            row["components"] = [name for name, found in zip(spec.components, faulty[n]) if found]
        row["unfamiliar"] = bool(verdicts.unfamiliar[n])
        row["probabilities"] = dict(zip(spec.classes, verdicts.probabilities[n].tolist()))
        if not per_window:
            row |= {"windows": len(strange), "unfamiliar_share": float(strange.mean())}
        yield row
