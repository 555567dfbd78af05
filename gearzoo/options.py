"""A constructor's typed arguments are its config schema: read them and check values by them."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, get_type_hints

import yaml
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from gearzoo.errors import UserError, unknown

Count = Annotated[int, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Counts = Annotated[tuple[Count, ...], Field(min_length=1)]

REQUIRED = inspect.Parameter.empty
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_RULES = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Typed(str):
    """A value as typed on a command line: only the option's type tells if `010` is a number."""


@cache
def options_of(factory: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The options that `factory` takes, with their annotations resolved."""
    target = factory.__init__ if inspect.isclass(factory) else factory
    try:
        hints = get_type_hints(target, include_extras=True)
    except NameError:  # Annotations that only a type checker can resolve check nothing here.
        hints = {}
    return {
        name: parameter.replace(annotation=hints.get(name, Any))
        for name, parameter in inspect.signature(factory).parameters.items()
        if name != "spec"
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def check_options(
    factory: Callable[..., Any], given: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """`given`, converted to the types that `factory` declares. Keys are named `prefix + key`."""
    options = options_of(factory)
    for name in given:
        if name not in options:
            raise unknown("key", f"{prefix}{name}", (prefix + option for option in options))
    for name, option in options.items():
        if option.default is REQUIRED and name not in given:
            raise UserError(f"'{prefix}{name}' has no default. Add {prefix}{name}=VALUE.")
    return {name: _convert(factory, name, value, prefix + name) for name, value in given.items()}


def with_defaults(factory: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: given.get(name, option.default) for name, option in options_of(factory).items()}


def plain(value: Any) -> Any:
    """`value` in JSON's types, which YAML, W&B and `weights_only` all take."""
    return _PLAIN.dump_python(value, mode="json", fallback=lambda other: other.tolist())


_PLAIN: TypeAdapter[Any] = TypeAdapter(Any)


def literal(text: str) -> Any:
    """Read text as JSON would, except that words need no quotes. `no` and `010` stay text."""
    if text.startswith(("[", "{", "'", '"')):
        with suppress(yaml.YAMLError):
            parsed = yaml.load(text, yaml.BaseLoader)
            return parsed if isinstance(parsed, str) else _leaves(parsed)
    return _leaves(str(text))


def _leaves(value: Any) -> Any:
    if isinstance(value, list):
        return [_leaves(item) for item in value]
    if isinstance(value, dict):
        return {key: _leaves(item) for key, item in value.items()}
    with suppress(ValueError):
        number = json.loads(value)
        if isinstance(number, int | float):
            return number
    return _WORDS.get(value.lower(), value)


@cache
def _adapter(factory: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    # Wrapped in a tuple, since pydantic takes no rules for a bare dataclass or model.
    annotation = options_of(factory)[name].annotation
    return TypeAdapter(tuple[annotation], config=_RULES)  # type: ignore[valid-type]


def _readings(value: Any) -> Iterator[Any]:
    if isinstance(value, Typed):
        text, value = str(value), literal(value)
        yield from (value, text)
    else:
        yield value
    if not isinstance(value, list | tuple):
        yield [value]


def _convert(factory: Callable[..., Any], name: str, value: Any, key: str) -> Any:
    problems = []
    for reading in _readings(value):
        try:
            (converted,) = _adapter(factory, name).validate_python((reading,))
        except ValidationError as error:
            problems += error.errors()
            continue
        if isinstance(value, Typed) and isinstance(converted, str):
            return reading if isinstance(reading, str) else str(value)  # `1.10` is not `1.1`.
        return converted
    for problem in problems:
        if problem["type"] == "literal_error":
            choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "")
            raise unknown(f"{key} value", problem["input"], choices.split(", "))
    problem = next((p for p in problems if not p["type"].endswith("tuple_type")), problems[0])
    raise UserError(f"{key}={value} is not valid: {problem['msg'].lower()}.")
