"""Errors that the user can fix."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class UserError(ValueError):
    """Wrong input. The message names the cause and the fix; the command exits with status 2.

    Example:
        >>> raise gearzoo.UserError("rig.csv has no rpm column. Add one.")
    """


class StorageError(UserError):
    """The file system refused a write. The same work may succeed later."""


class DamagedError(UserError):
    """A file that gearzoo wrote is no longer whole."""

    def __init__(self, path: object, fix: str = "Run its command again, which rebuilds it") -> None:
        super().__init__(path, fix)

    def __str__(self) -> str:
        return "{} is damaged. {}.".format(*self.args)


def unknown(kind: str, name: object, known: Iterable[object]) -> UserError:
    """The error for a name that is not among the known ones, with the nearest match."""
    choices = [str(choice) for choice in known]
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return UserError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices) or 'none'}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In a clone of gearzoo, run: pip install ".[{extra}]"'
        ) from error
