"""What a model is given."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from gearzoo.core.errors import UserError
from gearzoo.core.names import name_key
from gearzoo.core.spec import DataSpec


def check_shape(windows: Tensor, spec: DataSpec) -> Tensor:
    if windows.shape[1:] != (spec.channels, spec.window):
        swapped = windows.shape[1:] == (spec.window, spec.channels)
        short = windows.ndim == 3 and windows.shape[-1] < spec.window and not swapped
        raise UserError(
            f"{'The window is too short: this' if short else 'This'} model takes "
            f"(batch, {spec.channels}, {spec.window}), not {tuple(windows.shape)}."
            f"{' Put the channels before the samples.' * swapped}"
        )
    return windows


def windows_of(
    signals: Tensor | ArrayLike,
    kinematics: Sequence[Tensor | ArrayLike],
    spec: DataSpec,
    device: torch.device,
) -> Iterator[tuple[Tensor, ...]]:
    """A model's inputs for each whole window of the signals. One signal needs no batch axis."""
    batch, *extra = (
        (given if isinstance(given, Tensor) else torch.from_numpy(np.array(given, np.float32))).to(
            device, torch.float32
        )
        for given in (signals, *kinematics)
    )
    if batch.ndim == 2 and batch.shape[1] == spec.channels < len(batch):
        batch = batch.T
    if batch.ndim in (1, 2):
        batch = batch.reshape(
            (-1, 1, batch.shape[-1]) if spec.channels == 1 else (1, -1, batch.shape[-1])
        )
    for start in range(0, max(1, batch.shape[-1] - spec.window + 1), spec.window):
        yield check_shape(batch[..., start : start + spec.window], spec), *extra


def check_same_input(model: DataSpec, data: DataSpec) -> None:
    if (
        model.sample_rate
        and data.sample_rate
        and abs(model.sample_rate / data.sample_rate - 1) > 1e-3
    ):
        raise UserError(
            f"The model takes {model.sample_rate:g} Hz, and the data has {data.sample_rate:g} Hz. "
            "Resample it with the dataset's sample_rate option."
        )
    if model.turns != data.turns:
        raise UserError(f"The model takes data.turns={model.turns}, and the data has {data.turns}.")
    ours, theirs = ([name_key(name) for name in spec.column_names] for spec in (model, data))
    if ours != theirs and set(ours) & set(theirs):
        raise UserError(
            f"The model takes the channels {list(model.column_names)}, and the data has "
            f"{list(data.column_names)}. Choose them with the dataset's channels option."
        )
