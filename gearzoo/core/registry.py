"""Models, datasets, methods, callbacks and loggers by name."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from gearzoo.core.errors import UserError, unknown
from gearzoo.core.plugins import FILE_MODULE, load_entry_points

Registered = TypeVar("Registered", bound=type)


class Registry:
    """Classes by name. Every module of the `builtins` package is imported on first use."""

    def __init__(self, kind: str, builtins: str) -> None:
        self.kind = kind
        self._builtins = builtins
        self._classes: dict[str, type] = {}

    def register(self, name: str) -> Callable[[Registered], Registered]:
        """A decorator that makes a class available to configs and commands.

        Args:
            name: What a config calls it. One that is taken is refused.

        Example:
            >>> @gearzoo.register_model("mine")
            ... class Mine(gearzoo.Classifier): ...
        """
        if not isinstance(name, str):
            raise UserError(f'Give the {self.kind} a name: @gearzoo.register_{self.kind}("name").')

        def add(cls: Registered) -> Registered:
            if not cls.__module__.startswith(("gearzoo.", "lightning.")):
                _import_package(self._builtins)
            taken = self._classes.get(name)
            # A notebook cell that runs again redefines its own class, which is no clash.
            if taken and not (origin(taken) == origin(cls) and cls.__module__ == "__main__"):
                raise UserError(
                    f"The {self.kind} name '{name}' is already taken by {origin(taken)}. "
                    f"Register {origin(cls)} under another name."
                )
            self.adopt(name, cls)
            return cls

        return add

    def adopt(self, name: str, cls: type) -> None:
        """Take a class that another process registered."""
        self._classes[name] = cls

    def names(self) -> list[str]:
        _import_package(self._builtins)
        load_entry_points()
        return sorted(self._classes)

    def get(self, name: str) -> type:
        if name not in self.names():
            raise unknown(self.kind, name, self.names())
        return self._classes[name]

    def name_of(self, cls: type) -> str | None:
        return next((name for name, known in self._classes.items() if known is cls), None)


MODELS = Registry("model", "gearzoo.models.zoo")
DATA = Registry("data", "gearzoo.data.sets")
METHODS = Registry("method", "gearzoo.methods.zoo")
CALLBACKS = Registry("callback", "gearzoo.training.extensions")
LOGGERS = Registry("logger", "gearzoo.training.extensions")
REGISTRIES = {registry.kind: registry for registry in (MODELS, DATA, METHODS, CALLBACKS, LOGGERS)}
register_model = MODELS.register
register_data = DATA.register
register_method = METHODS.register
register_callback = CALLBACKS.register
register_logger = LOGGERS.register


def list_models() -> list[str]:
    """The names of all registered models.

    Example:
        >>> "gearnet" in gearzoo.list_models()
        True
    """
    return MODELS.names()


def describe(cls: type) -> str:
    """The first line of a class's own docstring."""
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def option_meanings(cls: type) -> dict[str, str]:
    """What the `Args:` in the docstrings of a class and its bases say of each argument."""
    meanings = {}
    for base in reversed(cls.__mro__):
        section = inspect.cleandoc(base.__doc__ or "").partition("Args:\n")[2].partition("\n\n")[0]
        for name, text in re.findall(r"^ {4}(\w+): (.*(?:\n {5,}.*)*)", section, re.MULTILINE):
            meanings[name] = " ".join(text.split())
    return meanings


def origin(cls: type) -> str:
    """Where a class comes from, in words that its user would know."""
    module = re.sub(rf"^{FILE_MODULE}\w{{16}}_(.*)", r"\1.py", cls.__module__)
    return f"{module}:{cls.__qualname__}"


@cache
def _import_package(name: str) -> None:
    for module in pkgutil.iter_modules(getattr(importlib.import_module(name), "__path__", [])):
        importlib.import_module(f"{name}.{module.name}")
