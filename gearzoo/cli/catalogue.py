"""What `gearzoo list` shows."""

from dataclasses import asdict
from typing import Any

from gearzoo import config
from gearzoo.errors import UserError, unknown
from gearzoo.options import REQUIRED, options_of, plain
from gearzoo.registry import DATA, MODELS, create_model, describe, origin
from gearzoo.spec import DataSpec

#: Parameter counts are for the ECA-CN paper's input.
_REFERENCE = DataSpec(channels=1, window=2048, classes=tuple("abcdef"), sample_rate=200_000 / 3)


def entries(kind: str, names: list[str]) -> list[dict[str, Any]]:
    if kind == "models":
        return [_model(name) for name in names or MODELS.names()]
    if kind == "data":
        return [_entry(name, DATA.get(name), "data") for name in names or DATA.names()]
    files = config.shipped(kind.removesuffix("s"))
    found = []
    for name in names or files:
        if name not in files:
            raise unknown(kind.removesuffix("s"), name, files)
        heading = files[name].read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
        options = config.flatten(config.read_yaml(files[name], interpolate=False))
        found.append(
            {"name": name, "description": heading, "file": str(files[name]), "options": options}
        )
    return found


def _entry(name: str, cls: type, section: str) -> dict[str, Any]:
    options = {
        f"{section}.{key}": "(required)" if option.default is REQUIRED else plain(option.default)
        for key, option in options_of(cls).items()
    }
    return {"name": name, "description": describe(cls), "options": options}


def _model(name: str) -> dict[str, Any]:
    cls = MODELS.get(name)
    try:
        parameters = create_model(name, _REFERENCE).parameter_count
    except (UserError, RuntimeError):
        parameters = None  # A plug-in that needs options, or other data, is still listed.
    entry = _entry(name, cls, "model")
    entry["options"] |= config.flatten({"recipe": asdict(cls.recipe)})
    return entry | {"source": cls.source or origin(cls), "parameters": parameters}
