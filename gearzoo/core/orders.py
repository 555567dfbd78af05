"""Fault orders from geometry: how often a fault strikes in one turn of the reference shaft."""

import math
import re
from collections.abc import Sequence

from gearzoo.core.errors import UserError
from gearzoo.core.names import name_key


def bearing_orders(
    balls: int,
    ball_diameter: float,
    pitch_diameter: float,
    contact_angle: float = 0.0,
    shaft: float = 1.0,
) -> dict[str, float]:
    """The orders of a rolling bearing whose inner ring turns: `inner`, `outer`, `ball` and `cage`.

    A damaged ball strikes both races, so its order is twice its spin's.

    Args:
        balls: How many rolling elements it has.
        ball_diameter: In any unit.
        pitch_diameter: In the same unit.
        contact_angle: In degrees.
        shaft: How often its shaft turns in one turn of the reference shaft.

    Example:
        >>> round(gearzoo.bearing_orders(9, 0.3126, 1.537)["outer"], 3)
        3.585
    """
    if not (balls > 0 and 0 < ball_diameter < pitch_diameter):
        raise UserError("A bearing has balls, whose diameter is less than its pitch diameter.")
    ratio = ball_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
    return {
        "inner": shaft * balls / 2 * (1 + ratio),
        "outer": shaft * balls / 2 * (1 - ratio),
        "ball": shaft * pitch_diameter / ball_diameter * (1 - ratio**2),
        "cage": shaft * (1 - ratio) / 2,
    }


def gear_orders(*stages: tuple[int, int]) -> dict[str, float]:
    """The orders of a gear train: `shaft 1`, `mesh 1`, `shaft 2` and so on, from the input.

    A damaged tooth strikes once in each turn of its own shaft.

    Args:
        stages: For each stage, the teeth of its driving and of its driven gear.

    Example:
        >>> gearzoo.gear_orders((32, 80))
        {'shaft 1': 1.0, 'mesh 1': 32.0, 'shaft 2': 0.4}
    """
    if not all(driving > 0 and driven > 0 for driving, driven in stages):
        raise UserError("Each stage is two tooth counts, such as (32, 80).")
    orders = {"shaft 1": 1.0}
    for number, (driving, driven) in enumerate(stages, start=1):
        orders[f"mesh {number}"] = orders[f"shaft {number}"] * driving
        orders[f"shaft {number + 1}"] = orders[f"mesh {number}"] / driven
    return orders


def orders_of_class(label: str, components: Sequence[str], orders: Sequence[str]) -> list[str]:
    """The orders that are a class's own: those named like it or its components, or in its name."""
    found = []
    for name in components or label.split("+"):
        own = _words(name)
        inside = [order for order in orders if _words(order) and _words(order) <= own]
        # `inner race` takes the order of that name before the one named `inner`.
        found += [one for one in inside if not any(_words(one) < _words(o) for o in inside)]
    return list(dict.fromkeys(found or [o for o in orders if name_key(o) == name_key(label)]))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", name_key(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))
