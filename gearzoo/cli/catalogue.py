"""What `gearzoo list` shows."""

from dataclasses import asdict
from typing import NotRequired, TypedDict

from gearzoo.config import overrides as configs
from gearzoo.config.schema import REQUIRED, options_of, plain
from gearzoo.core.errors import UserError, unknown
from gearzoo.core.registry import (
    CALLBACKS,
    DATA,
    LOGGERS,
    METHODS,
    MODELS,
    describe,
    option_meanings,
    origin,
)
from gearzoo.core.spec import DataSpec
from gearzoo.core.tables import Row

#: Parameter counts are for the ECA-CN paper's input.
_REFERENCE = DataSpec(channels=1, window=2048, classes=tuple("abcdef"), sample_rate=200_000 / 3)


class Entry(TypedDict):
    name: str
    description: str
    #: Each key with its default.
    options: dict[str, object]
    meanings: NotRequired[dict[str, str]]
    file: NotRequired[str]
    source: NotRequired[str]
    parameters: NotRequired[int | None]
    sets: NotRequired[list[Row]]


def entries(kind: str, names: list[str]) -> list[Entry]:
    if kind == "models":
        return [_model(name) for name in names or MODELS.names()]
    if kind == "data":
        return [_dataset(name) for name in names or DATA.names()]
    if kind == "methods":
        return [_entry(name, METHODS.get(name), "method") for name in names or METHODS.names()]
    if registry := {"callbacks": CALLBACKS, "loggers": LOGGERS}.get(kind):
        return [_entry(n, registry.get(n), f"{kind}.{n}") for n in names or registry.names()]
    return [_shipped(kind.removesuffix("s"), name) for name in names or configs.shipped(kind[:-1])]


def _shipped(kind: str, name: str) -> Entry:
    files = configs.shipped(kind)
    if name not in files:
        raise unknown(kind, name, files)
    heading = files[name].read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
    options = configs.flatten(configs.read_yaml(files[name], interpolate=False))
    return {"name": name, "description": heading, "file": str(files[name]), "options": options}


def _entry(name: str, cls: type, section: str) -> Entry:
    options = {
        f"{section}.{key}": "(required)" if option.default is REQUIRED else plain(option.default)
        for key, option in options_of(cls).items()
    }
    meanings = {f"{section}.{key}": text for key, text in option_meanings(cls).items()}
    described = {key: meanings[key] for key in options if key in meanings}
    return {"name": name, "description": describe(cls), "options": options, "meanings": described}


def _dataset(name: str) -> Entry:
    entry = _entry(name, cls := DATA.get(name), "data")
    try:
        sets: list[Row] = getattr(cls, "catalogue", list)()
    except UserError as error:  # Its extra is not installed.
        return {**entry, "description": f"{entry['description']} {error}"}
    return {**entry, "sets": sets} if sets else entry


def _model(name: str) -> Entry:
    from gearzoo.models.factory import create_model

    cls = MODELS.get(name)
    try:
        parameters = create_model(name, _REFERENCE).parameter_count
    except (UserError, RuntimeError):
        parameters = None  # A plug-in that needs options, or other data, is still listed.
    entry = _entry(name, cls, "model")
    if recipe := getattr(cls, "recipe", None):
        entry["options"] |= configs.flatten({"recipe": asdict(recipe)})
        entry["meanings"] |= configs.flatten({"recipe": option_meanings(type(recipe))})
    source = str(getattr(cls, "source", "") or origin(cls))
    return {**entry, "source": source, "parameters": parameters}
