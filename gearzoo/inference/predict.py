"""`gearzoo predict`: a diagnosis for each file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from gearzoo.config import Overrides, Tree, parse_overrides
from gearzoo.data.loader import evaluation_batch
from gearzoo.data.module import Channels
from gearzoo.data.readers import read_signal
from gearzoo.data.signal import Signal
from gearzoo.errors import UserError
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.options import Positive, check_options
from gearzoo.registry import load_plugins_in

UNFAMILIAR = "unfamiliar"


@dataclass(frozen=True)
class Reading:
    """The `data.*` settings of a prediction, for files that differ from the training files."""

    #: The rate of files that state none. By default they are taken to have the model's.
    sample_rate: Positive | None = None
    variable: str | None = None
    channels: Channels | None = None


def predict(
    model: Classifier | str | Path,
    files: Iterable[str | Path] | str | Path,
    overrides: Overrides = (),
    *,
    per_window: bool = False,
) -> list[Tree]:
    """A row per file, or per window, with `file`, `label` and `confidence`.

    Input unlike the training data is labelled `unfamiliar`. A file that cannot be read gets a row
    with `error`, and costs the others nothing.
    """
    tree = parse_overrides(overrides)
    reading = Reading(**check_options(Reading, tree.pop("data", {}), "data."))
    load_plugins_in(tree)
    model = model.eval() if isinstance(model, Classifier) else load_model(model)
    files = [files] if isinstance(files, str | Path) else list(files)
    if not files:
        raise UserError("There is nothing to diagnose. Name at least one file.")
    rows: list[Tree] = []
    for file in files:
        try:
            found = _Outputs.of(model, _open(model, Path(file).expanduser(), reading))
        except UserError as error:
            rows.append({"file": str(file), "label": None, "confidence": None, "error": str(error)})
            continue
        if per_window:
            for index, window in enumerate(found.each_window()):
                place = {"window": index, "start": index * model.spec.window}
                rows.append({"file": str(file), **place, **window.verdict(model)})
        else:
            share = float(found.unfamiliar.float().mean())
            counts = {"windows": len(found.unfamiliar), "unfamiliar_share": share}
            rows.append({"file": str(file), **found.verdict(model), **counts})
    return rows


def _open(model: Classifier, path: Path, reading: Reading) -> Signal:
    spec = model.spec
    try:
        signal = read_signal(path, reading.variable or spec.variable)
    except UserError:
        if reading.variable or not spec.variable:
            raise
        signal = read_signal(path)  # The training files' variable is no demand on other files.
    if reading.channels is None:
        signal = signal.select(spec.columns, spec.column_names)
    elif len(reading.channels) == spec.channels:
        signal = signal.select(signal.locate(reading.channels))
    else:
        raise UserError(
            f"The model takes {spec.channels} channel(s). List that many in data.channels."
        )
    signal = replace(signal, sample_rate=signal.sample_rate or reading.sample_rate)
    signal = signal.resample(spec.sample_rate)
    if len(signal) < spec.window:
        raise UserError(
            f"{path} has {len(signal)} samples, which is shorter than the model's window of "
            f"{spec.window}. Record for longer."
        )
    return signal


@dataclass(frozen=True)
class _Outputs:
    """One row per window."""

    probabilities: Tensor
    unfamiliar: Tensor
    components: Tensor

    @classmethod
    @torch.inference_mode()
    def of(cls, model: Classifier, signal: Signal) -> "_Outputs":
        spec, rows = model.spec, []
        by_component = getattr(model, "component_probabilities", None)
        for block in signal.blocks(spec.window):
            if len(block) < spec.window:
                continue
            windows = torch.from_numpy(block).unfold(0, spec.window, spec.window)
            for batch in windows.split(evaluation_batch(spec)):
                batch = batch.contiguous().to(model.device)
                probabilities = model.probabilities(batch)
                familiar = (model.familiarity(batch) <= 1) & probabilities.isfinite().all(1)
                components = by_component(batch) if by_component else probabilities[:, :0]
                rows.append((probabilities.nan_to_num(), ~familiar, components))
        return cls(*(torch.cat(column).cpu() for column in zip(*rows)))

    def each_window(self) -> Iterator["_Outputs"]:
        columns = self.probabilities, self.unfamiliar, self.components
        return (_Outputs(*row) for row in zip(*(column.split(1) for column in columns)))

    def verdict(self, model: Classifier) -> Tree:
        """The familiar windows' mean probabilities decide, unless most windows are unfamiliar."""
        unfamiliar = bool(self.unfamiliar.float().mean() > 0.5)
        counted = self.unfamiliar if unfamiliar else ~self.unfamiliar
        mean = self.probabilities[counted].mean(0).tolist()
        probabilities = dict(zip(model.spec.classes, mean))
        nearest = max(probabilities, key=probabilities.__getitem__)
        verdict: Tree = {
            "label": UNFAMILIAR if unfamiliar else nearest,
            "confidence": 0.0 if unfamiliar else probabilities[nearest],
        }
        if self.components.shape[1]:
            chances = zip(model.spec.components, self.components[counted].mean(0).tolist())
            verdict["components"] = [name for name, p in chances if p > 0.5 and not unfamiliar]
        return verdict | {"unfamiliar": unfamiliar, "probabilities": probabilities}
