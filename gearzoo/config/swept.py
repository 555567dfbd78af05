"""A sweep's values, where they include the model or the method itself."""

from gearzoo.config.overrides import Settings, combine, flatten, section
from gearzoo.config.resolution import top_level
from gearzoo.config.schema import accepted_by
from gearzoo.core.registry import METHODS, MODELS


def for_trial(settings: Settings, point: Settings) -> tuple[Settings, Settings]:
    """The settings and the point, both without the swept options of other models and methods.

    `model.OPTION` goes to each swept model that has it, and `model.NAME.OPTION` to that one alone.
    """
    top_level(settings)  # Loads the plug-ins.
    settings, swept = dict(settings), combine(point)
    for kind, registry in (("model", MODELS), ("method", METHODS)):
        given = section(swept, kind)
        if "name" not in given:
            continue
        chosen, names = str(given["name"]), registry.names()
        own = accepted_by(registry.get(chosen)) if chosen in names else {}
        known = {option for name in names for option in accepted_by(registry.get(name))}
        dropped = (known | set(names)).intersection(given).difference(own)
        scoped = section(given, chosen)
        for tree in (settings, swept):
            tree[kind] = {k: v for k, v in section(tree, kind).items() if k not in dropped} | scoped
    return settings, flatten(swept)
