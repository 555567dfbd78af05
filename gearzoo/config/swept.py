"""A sweep's values, where they include the model or the method itself.

`model.OPTION` goes to each swept model that has it, and `model.NAME.OPTION` to that one alone.
"""

from gearzoo.config.overrides import Settings, combine, flatten, section
from gearzoo.config.resolution import top_level
from gearzoo.config.schema import accepted_by
from gearzoo.core.registry import METHODS, MODELS


def for_trial(settings: Settings, point: Settings) -> Settings:
    """The settings, without the point's options for other models and methods."""
    top_level(settings)  # Loads the plug-ins.
    return _narrowed(settings, combine(point))


def applied(point: Settings) -> Settings:
    """What a point sets, by dotted key. The plug-ins must be loaded."""
    tree = combine(point)
    return flatten(_narrowed(tree, tree))


def _narrowed(tree: Settings, swept: Settings) -> Settings:
    tree = dict(tree)
    for kind, registry in (("model", MODELS), ("method", METHODS)):
        given = section(swept, kind)
        if "name" not in given:
            continue
        chosen, names = str(given["name"]), registry.names()
        own = accepted_by(registry.get(chosen)) if chosen in names else {}
        known = {option for name in names for option in accepted_by(registry.get(name))}
        dropped = (known | set(names)).intersection(given).difference(own)
        kept = {key: value for key, value in section(tree, kind).items() if key not in dropped}
        tree[kind] = kept | section(given, chosen)
    return tree
