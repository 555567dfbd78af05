"""`gearzoo predict`: a diagnosis for each file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gearzoo.config.overrides import Overrides, Plugins, parse_overrides, section
from gearzoo.config.schema import build
from gearzoo.core.errors import UserError
from gearzoo.core.spec import DataSpec
from gearzoo.data.corpus import check_length
from gearzoo.data.listing import recordings_at
from gearzoo.data.loader import evaluation_batch
from gearzoo.data.opening import segments_of
from gearzoo.data.recording import Recording
from gearzoo.data.selection import FileSettings
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.tasks.calibration import calibrated
from gearzoo.tasks.scoring import Scored, score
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
    settings = build(FileSettings, section(tree, "data"), "data.")
    build(Plugins, {key: value for key, value in tree.items() if key != "data"})
    model = model if isinstance(model, Classifier) else load_model(model)
    settings.selection(model.spec)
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
                scored = score(model, _batches(recording, model.spec, settings))
            except UserError as error:
                rows.append(_refused(title, error))
                continue
            rows += _diagnoses(title, model, scored, per_window)
    return rows


def _refused(title: str, error: UserError) -> Diagnosis:
    return {"file": title, "label": None, "confidence": None, "error": str(error)}


def _batches(recording: Recording, spec: DataSpec, settings: FileSettings) -> Iterator[Tensor]:
    selection = settings.selection(spec)
    for part in segments_of(recording, settings.variable, settings.segments):
        signal = selection.for_model(part)
        check_length(signal.source, len(signal), spec.window)
        for block in signal.blocks(spec.window):
            if len(block) >= spec.window:
                windows = torch.from_numpy(block).unfold(0, spec.window, spec.window)
                yield from (batch.contiguous() for batch in windows.split(evaluation_batch(spec)))


def _diagnoses(
    title: str, model: Classifier, scored: Scored, per_window: bool
) -> Iterator[Diagnosis]:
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
