"""Models and datasets by name, and the plug-ins that add to them."""

import importlib
import importlib.util
import inspect
import linecache
import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from gearzoo.errors import UserError, unknown
from gearzoo.files import digest
from gearzoo.options import check_options
from gearzoo.spec import DataSpec

ENTRY_POINT_GROUP = "gearzoo.plugins"
_FILE_MODULE = "gearzoo_plugin_"
Registered = TypeVar("Registered", bound=type)


class Registry:
    """Classes by name. Every module of the `builtins` package is imported on first use."""

    def __init__(self, kind: str, builtins: str) -> None:
        self.kind = kind
        self._builtins = builtins
        self._classes: dict[str, type] = {}

    def register(self, name: str) -> Callable[[Registered], Registered]:
        if not isinstance(name, str):
            raise UserError(f'Give the {self.kind} a name: @gearzoo.register_{self.kind}("name").')

        def add(cls: Registered) -> Registered:
            if not cls.__module__.startswith(f"{self._builtins}."):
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
        _load_entry_points()
        return sorted(self._classes)

    def get(self, name: str) -> Any:
        if name not in self.names():
            raise unknown(self.kind, name, self.names())
        return self._classes[name]

    def name_of(self, cls: type) -> str | None:
        return next((name for name, known in self._classes.items() if known is cls), None)


MODELS = Registry("model", "gearzoo.models.zoo")
DATA = Registry("data", "gearzoo.data.sets")
register_model = MODELS.register
register_data = DATA.register


def list_models() -> list[str]:
    """The names of all registered models."""
    return MODELS.names()


def create_model(name: str, spec: DataSpec, **options: Any) -> Any:
    """Build a registered model for data of the given shape."""
    cls = MODELS.get(name)
    if not hasattr(cls, "build"):
        raise UserError(f"The model '{name}' ({origin(cls)}) must subclass gearzoo.Classifier.")
    return cls.build(spec, **check_options(cls, options, "model."))


def create_data(name: str, **options: Any) -> Any:
    """Build a registered DataModule."""
    cls = DATA.get(name)
    return cls(**check_options(cls, options, "data."))


def describe(cls: type) -> str:
    """The first line of a class's own docstring."""
    return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]


def origin(cls: type) -> str:
    """Where a class comes from, in words that its user would know."""
    module = re.sub(rf"^{_FILE_MODULE}\w{{16}}_(.*)", r"\1.py", cls.__module__)
    return f"{module}:{cls.__qualname__}"


def code_digest(cls: type) -> str | None:
    """Changes when a plug-in's code does, so that old results are not taken for the new code's."""
    if cls.__module__.startswith("gearzoo."):
        return None
    try:
        in_script = cls.__module__ == "__main__"
        return digest(inspect.getsource(cls if in_script else sys.modules[cls.__module__]))
    except (OSError, TypeError, KeyError):  # A notebook's classes have no file; their methods do.
        methods = [member for member in vars(cls).values() if inspect.isfunction(member)]
        lines = [linecache.getlines(method.__code__.co_filename) for method in methods]
        return digest(lines)


def load_plugins_in(settings: Mapping[str, Any]) -> None:
    """For a command whose only setting is `plugins`."""
    load_plugins(**check_options(load_plugins, settings))


def load_plugins(plugins: tuple[str, ...] = ()) -> None:
    """Import modules and `.py` files, each at most once, so that they register their classes."""
    for plugin in plugins:
        try:
            if plugin.endswith(".py"):
                _import_file(Path(plugin).expanduser().resolve())
            else:
                importlib.import_module(plugin)
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"The plug-in '{plugin}' could not be loaded ({type(error).__name__}: {error}). "
                "`plugins` takes installed modules and paths of .py files."
            ) from error


def plugin_modules() -> list[Any]:
    """The modules that were loaded from files, which other processes cannot import by name."""
    return [module for name, module in list(sys.modules.items()) if name.startswith(_FILE_MODULE)]


def _import_file(path: Path) -> None:
    loaded = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    if str(path) in loaded:
        return
    name = f"{_FILE_MODULE}{digest(path)}_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise


@cache
def _import_package(name: str) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
        importlib.import_module(f"{name}.{module.name}")


@cache
def _load_entry_points() -> None:
    load_plugins(tuple(entry.module for entry in entry_points(group=ENTRY_POINT_GROUP)))
