"""What a model is given."""

from torch import Tensor

from gearzoo.core.errors import UserError
from gearzoo.core.spec import DataSpec


def check_shape(windows: Tensor, spec: DataSpec) -> Tensor:
    if windows.shape[1:] != (spec.channels, spec.window):
        short = windows.ndim == 3 and windows.shape[-1] < spec.window
        raise UserError(
            f"{'The window is too short: this' if short else 'This'} model takes "
            f"(batch, {spec.channels}, {spec.window}), not {tuple(windows.shape)}."
        )
    return windows
