"""The part of a config that decides a seed's numbers, and so names and guards its folder."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

from gearzoo.config.overrides import Settings, flatten
from gearzoo.config.recipe import Recipe
from gearzoo.config.run import RunConfig
from gearzoo.config.schema import REQUIRED, Factory, is_added, options_of, plain
from gearzoo.core import plugins
from gearzoo.core.files import digest
from gearzoo.core.registry import DATA, LOGGERS, MODELS

#: Where the data lies does not matter: its fingerprint says whether it is the same.
DATA_LOCATION = ("root", "download", "mirror", "unlabelled")
_PACKAGE_CODE = "package_code"


@dataclass(frozen=True)
class Identity:
    #: What the folder's record stores.
    settings: Settings
    #: By dotted key, what a record that lacks the key means.
    defaults: Mapping[str, object] = field(default_factory=dict)
    #: The plug-in packages whose every file counts.
    packages: tuple[str, ...] = ()

    def __or__(self, more: Settings) -> Self:
        return replace(self, settings=self.settings | more)

    def hashes(self) -> list[str]:
        """For a default folder's name: today's, and format 1's, which knew no packages."""
        former = {key: value for key, value in self.settings.items() if key != _PACKAGE_CODE}
        return [digest(settings)[:8] for settings in (self.settings, former)]

    def differences(self, stored: Settings, stored_at: float) -> list[str]:
        """In words, how a folder's record, written at that time, differs."""
        there, here = flatten(stored), flatten(self.settings)
        if _PACKAGE_CODE not in there:
            files = [path for name in self.packages for path in plugins.source_files(name)]
            if all(path.stat().st_mtime <= stored_at for path in files):
                here.pop(_PACKAGE_CODE, None)
        if "data_fingerprint" in here and there.get("data_fingerprint") == here["data_fingerprint"]:
            there["data.channels"] = here.get("data.channels")  # Two ways to name the same ones.
        found = []
        for key in here | there:
            before, now = (side.get(key, self.defaults.get(key)) for side in (there, here))
            if before != now and key.endswith(("fingerprint", "code")):
                changed = "plugin code" if key.endswith("code") else "data fingerprint"
                changed = "init checkpoint" if key.startswith("init") else changed
                found.append(f"the {changed} has changed")
            elif before != now:
                found.append(f"{key} is {before} there and {now} here")
        return list(dict.fromkeys(found))


def identity_of(config: RunConfig, fingerprint: str) -> Identity:
    data = {k: v for k, v in config.data.to_settings().items() if k not in DATA_LOCATION}
    schemas: dict[str, tuple[Factory, Settings]] = {
        "model": (MODELS.get(config.model.name), config.model.to_settings()),
        "recipe": (Recipe, asdict(config.recipe)),
        "data": (DATA.get(config.data.name), data),
    }
    settings: Settings = {
        "trainer": dict(config.trainer),
        "seed": config.seed,
        "threads": config.threads,
    }
    defaults: Settings = {}
    for name, (schema, values) in schemas.items():
        options = {k: o for k, o in options_of(schema).items() if o.default is not REQUIRED}
        usual = {key: plain(option.default) for key, option in options.items()}
        silent = [
            key
            for key, option in options.items()
            if is_added(option) and values.get(key) == usual[key]
        ]
        settings[name] = {key: value for key, value in values.items() if key not in silent}
        defaults |= flatten({name: usual})
    if config.method:
        settings["method"] = config.method.to_settings()
    if config.freeze:
        settings["freeze"] = list(config.freeze)
    if config.init:
        parent = Path(config.init)
        content = (parent / "model.ckpt" if parent.is_dir() else parent).read_bytes()
        settings["init_fingerprint"] = hashlib.sha256(content).hexdigest()[:16]
    if config.callbacks:
        settings["callbacks"] = [choice.to_settings() for choice in config.callbacks]
    classes = [registry.get(c.name) for registry, c in config.choices() if registry is not LOGGERS]
    settings["plugin_code"] = [plugins.code_digest(cls) for cls in classes]
    if packages := plugins.packages_of(classes):
        settings[_PACKAGE_CODE] = plugins.packages_digest(packages)
    return Identity(settings | {"data_fingerprint": fingerprint}, defaults, tuple(packages))
