"""Loading users' code, and noticing when it has changed."""

import importlib
import importlib.util
import inspect
import linecache
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from gearzoo.core.errors import UserError
from gearzoo.core.files import absolute, cache_root, digest

ENTRY_POINT_GROUP = "gearzoo.plugins"
FILE_MODULE = "gearzoo_plugin_"
_FRAMEWORKS = ("gearzoo", "lightning", "torch")
#: Each plug-in package's digest when this process first used it.
_in_memory: dict[str, str] = {}


def located(plugin: str) -> str:
    """A file's or a package folder's absolute path, or else the module's name."""
    return absolute(plugin) if plugin.endswith(".py") or is_folder(plugin) else plugin


def is_folder(plugin: str) -> bool:
    return (Path(plugin).expanduser() / "__init__.py").is_file()


def load_plugins(plugins: Iterable[str] = ()) -> None:
    """Import modules, `.py` files and package folders, each once, so that they register classes."""
    for plugin in map(located, plugins):
        try:
            if is_folder(plugin):
                _import_path(Path(plugin).name, Path(plugin, "__init__.py"))
                _package_digest(Path(plugin).name)
            elif plugin.endswith(".py"):
                stem = Path(plugin).stem.replace(".", "_")
                _import_path(f"{FILE_MODULE}{digest(plugin)}_{stem}", Path(plugin))
            else:
                importlib.import_module(plugin)
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"The plug-in '{plugin}' could not be loaded ({type(error).__name__}: {error}). "
                "`plugins` takes installed modules, .py files, and folders with an __init__.py."
            ) from error


@cache
def load_entry_points() -> None:
    load_plugins(entry.module for entry in entry_points(group=ENTRY_POINT_GROUP))


def file_modules() -> list[ModuleType]:
    """The modules that were loaded from files, which other processes cannot import by name."""
    return [module for name, module in list(sys.modules.items()) if name.startswith(FILE_MODULE)]


def code_digest(cls: type) -> str | None:
    """Changes when a plug-in's module does, so that old results never pass for the new code's."""
    if cls.__module__.partition(".")[0] in _FRAMEWORKS:
        return None
    try:
        in_script = cls.__module__ == "__main__"
        return digest(inspect.getsource(cls if in_script else sys.modules[cls.__module__]))
    except (OSError, TypeError, KeyError):  # A notebook's classes have no file; their methods do.
        methods = [member for member in vars(cls).values() if inspect.isfunction(member)]
        lines = [linecache.getlines(method.__code__.co_filename) for method in methods]
        return digest(lines)


def packages_of(classes: Iterable[type]) -> list[str]:
    """The packages that these classes and their bases come from, beyond their own modules."""
    names = set()
    for cls in classes:
        for base in cls.__mro__:
            top = base.__module__.partition(".")[0]
            foreign = top not in (*_FRAMEWORKS, "__main__") and top not in sys.stdlib_module_names
            if foreign and (top != cls.__module__ or hasattr(sys.modules.get(top), "__path__")):
                names.add(top)
    return sorted(names)


def packages_digest(packages: Iterable[str]) -> str:
    return digest([_package_digest(name) for name in packages])


def source_files(package: str) -> list[Path]:
    module = sys.modules.get(package)
    if folders := getattr(module, "__path__", None):
        return sorted(path for folder in folders for path in Path(folder).rglob("[!.]*.py"))
    return [Path(module.__file__)] if module and getattr(module, "__file__", None) else []  # type: ignore[arg-type]


def approve(plugin: str) -> None:
    with suppress(OSError):
        _approval(plugin).parent.mkdir(parents=True, exist_ok=True)
        _approval(plugin).touch()


def is_approved(plugin: str) -> bool:
    """Whether this user has named this very plug-in before. A run folder cannot vouch for code."""
    try:
        return plugin == located(plugin) and _approval(plugin).exists()
    except OSError:
        return False


def _approval(plugin: str) -> Path:
    code: object = Path(plugin).read_bytes().hex() if plugin.endswith(".py") else None
    if is_folder(plugin):
        code = [path.read_bytes().hex() for path in sorted(Path(plugin).rglob("*.py"))]
    return cache_root() / "plugins" / digest([plugin, code])


def _package_digest(name: str) -> str:
    found = digest([(path.name, path.read_bytes().hex()) for path in source_files(name)])
    if _in_memory.setdefault(name, found) != found:
        raise UserError(f"The plug-in '{name}' has changed since it was imported. Restart Python.")
    return found


def _import_path(name: str, path: Path) -> None:
    loaded = (vars(module).get("__file__") for module in list(sys.modules.values()) if module)
    if str(path) in loaded:
        return
    if not name.isidentifier() and path.name == "__init__.py":
        raise ValueError("its folder's name is no Python name")
    if name in sys.modules:
        raise ValueError(f"another module is named '{name}'; rename the folder")
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise
