"""Datasets by name."""

from gearzoo.config.run import Choice
from gearzoo.config.schema import build
from gearzoo.core.errors import UserError
from gearzoo.core.registry import DATA
from gearzoo.data.module import VibrationData


def create_data(name: str, **options: object) -> VibrationData:
    """Build a registered DataModule. No file is read until something is asked of it.

    Args:
        name: One of those that `gearzoo list data` shows.
        options: Its `data.*` keys.

    Example:
        >>> gearzoo.create_data("simulated", window=1024, seconds=0.5).spec.window
        1024
    """
    cls = DATA.get(name)
    if not issubclass(cls, VibrationData):
        raise UserError(f"The dataset '{name}' must subclass gearzoo.VibrationData.")
    return build(cls, options, "data.")


def open_data(choice: Choice) -> VibrationData:
    return create_data(choice.name, **choice.options)
