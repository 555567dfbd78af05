"""Config files and `key=value` overrides, merged into one plain tree."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gearzoo.config.schema import Written, literal
from gearzoo.core.errors import UserError, unknown
from gearzoo.core.files import write_text
from gearzoo.core.plugins import load_plugins

#: Settings as users wrote them, before any schema has checked them.
Settings = dict[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]

#: `model=NAME` is short for `model.name=NAME`, so that it can stand beside `model.*`.
_NAMED_SECTIONS = ("model", "data", "method")
#: These map names to options. A name or a list of them is short for that.
LISTED_SECTIONS = ("callbacks", "loggers")
_PACKAGE = Path(__file__).parents[1]
#: A wheel holds the configs inside the package, and a checkout beside it.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def shipped(kind: str) -> dict[str, Path]:
    """The named experiments, sweeps or benchmarks that come with gearzoo."""
    return {path.stem: path for path in sorted((_SHIPPED / f"{kind}s").glob("*.yaml"))}


def locate(kind: str, name: str | Path) -> Path:
    """The file behind a shipped config's name, or the user's own file."""
    if str(name) in shipped(kind):
        return shipped(kind)[str(name)]
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no {kind} file '{name}'. Check the path.")
    raise unknown(kind, name, shipped(kind))


def read_yaml(path: Path, *, interpolate: bool = True) -> Settings:
    try:
        with path.open("rb") as stream:
            tree = OmegaConf.to_container(OmegaConf.load(stream), resolve=interpolate)
    except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
        raise UserError(f"{path} is not a valid config: {error}") from error
    if not isinstance(tree, dict):
        raise UserError(f"{path} must hold `key: value` lines, not a list.")
    return cast(Settings, tree)


def write_yaml(path: Path, tree: Settings) -> None:
    write_text(path, OmegaConf.to_yaml(_escape(tree)))


def parse_overrides(overrides: Overrides, *, top: bool = True) -> Settings:
    """A tree from `a.b=1` or `--a.b=1` items, or from a mapping with dotted or nested keys."""
    if isinstance(overrides, Mapping):
        pairs = list(overrides.items())
    else:
        items = [overrides] if isinstance(overrides, str) else overrides
        pairs = [pair for item in items for pair in _split(item)]
    tree: Settings = {}
    for key, value in pairs:
        if isinstance(value, Written) and value.startswith("{"):
            value = literal(value)  # `wandb agent` passes a nested parameter as one mapping.
        *sections, last = str(key).split(".")
        branch = {last: parse_overrides(value, top=False) if isinstance(value, Mapping) else value}
        for section in reversed(sections):
            branch = {section: branch}
        tree = _overlay(tree, branch, top)
    return tree


def combine(*layers: Overrides) -> Settings:
    """One tree from several sets of overrides. Later ones win."""
    return reduce(_overlay, map(parse_overrides, layers), {})


def override(base: Settings, overrides: Settings) -> Settings:
    """Naming another model or dataset drops the options that `base` has for its own."""
    kept = dict(base)
    for section in _NAMED_SECTIONS:
        before, after = (tree.get(section, {}).get("name") for tree in (base, overrides))
        if before and after and before != after:
            del kept[section]
    return _overlay(kept, overrides)


def load(
    experiment: str | Path | None, *overrides: Overrides, entries: Settings | None = None
) -> Settings:
    """An experiment file, then its `for_model` entry for the chosen model, then the overrides.

    `entries` stands in for the file's `for_model`.
    """
    base = read_yaml(locate("experiment", experiment)) if experiment else {}
    entries = section(base, "for_model") if entries is None else entries
    base, given = combine({k: v for k, v in base.items() if k != "for_model"}), combine(*overrides)
    common = override(base, given)
    entry = combine(section(entries, str(section(common, "model").get("name"))))
    return combine(common, entry, given)


def section(tree: Settings, name: str) -> Settings:
    value = tree.get(name) or {}
    if not isinstance(value, dict):
        raise UserError(
            f"'{name}' is a group of settings. Write {name}.KEY=VALUE, not {name}={value}."
        )
    return dict(value)


@dataclass(frozen=True)
class Plugins:
    """The one setting that every command takes."""

    plugins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        load_plugins(self.plugins)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Settings:
    """The tree with dotted keys."""
    flat: Settings = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _split(item: str) -> list[tuple[str, Any]]:
    if item.startswith("{"):  # A sweep's `${args_json}`.
        with suppress(ValueError):
            return list(json.loads(item).items())
    key, equals, value = item.removeprefix("--").partition("=")
    if not equals or not key.strip():
        raise UserError(f"'{item}' is not a setting. Write key=value, with no spaces around '='.")
    return [(key.strip(), Written(value))]


def _named(section: Any) -> Settings:
    return section if isinstance(section, dict) else {"name": section}


def _listed(section: Any) -> Settings:
    section = literal(section) if isinstance(section, Written) else section
    if isinstance(section, dict):
        return section
    entries = [
        _named(e) for e in (section if isinstance(section, list | tuple) else [section]) if e
    ]
    if not all("name" in entry for entry in entries):
        raise UserError("Each callback or logger in a list is a name, or has a `name` key.")
    return {e["name"]: {key: v for key, v in e.items() if key != "name"} for e in entries}


def _overlay(base: Settings, override: Settings, top: bool = True) -> Settings:
    merged = dict(base)
    for key, value in override.items():
        if top and key in _NAMED_SECTIONS:
            value = _named(value)
        if top and key in LISTED_SECTIONS:
            value = _listed(value)
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            value = _overlay(merged[key], value, top=False)
        merged[key] = value
    return merged


def _escape(value: Any) -> Any:
    """Keep a `${` in the user's text from being read back as an interpolation."""
    if isinstance(value, dict):
        return {key: _escape(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escape(item) for item in value]
    return value.replace("${", "\\${") if isinstance(value, str) else value
