"""A constructor's typed arguments are its config schema: read them and check values by them."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, TypeVar, get_type_hints

import yaml
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from gearzoo.core.errors import UserError, unknown

Count = Annotated[int, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Counts = Annotated[tuple[Count, ...], Field(min_length=1)]

Factory = Callable[..., object]
Built = TypeVar("Built")

REQUIRED = inspect.Parameter.empty
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_RULES = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def _remembered(function: Callable[[Factory], Built]) -> Callable[[Factory], Built]:
    """`functools.cache`, in a form whose argument mypy still checks."""
    return cache(function)


class Added:
    """Marks an option that format 1 lacked. At its default it is no part of a run's identity."""


class Written(str):
    """A value as typed on a command line: only the option's type tells if `010` is a number."""


@_remembered
def options_of(factory: Factory) -> dict[str, inspect.Parameter]:
    """The options that `factory` declares, with their annotations resolved."""
    target = _constructor(factory)
    try:
        hints = get_type_hints(target, include_extras=True)
    except NameError:  # Annotations that only a type checker can resolve check nothing here.
        hints = {}
    return {
        name: parameter.replace(annotation=hints.get(name, Any))
        for name, parameter in inspect.signature(target).parameters.items()
        if name not in ("self", "spec")
        and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


@_remembered
def accepted_by(factory: Factory) -> dict[str, inspect.Parameter]:
    """Its own options, and those that its `**kwargs` hand on to a base class."""
    parameters = inspect.signature(_constructor(factory)).parameters.values()
    if not inspect.isclass(factory) or all(p.kind != p.VAR_KEYWORD for p in parameters):
        return options_of(factory)
    bases = [base for base in factory.__mro__[:-1] if "__init__" in vars(base)][1:2]
    handed = {n: o.replace(default=None) for base in bases for n, o in accepted_by(base).items()}
    return handed | options_of(factory)


def is_added(option: inspect.Parameter) -> bool:
    return Added in getattr(option.annotation, "__metadata__", ())


def _constructor(factory: Factory) -> Factory:
    return factory.__init__ if inspect.isclass(factory) else factory


def build(factory: Callable[..., Built], given: Mapping[str, object], prefix: str = "") -> Built:
    """Call `factory` with checked options."""
    return factory(**check_options(factory, given, prefix))


def check_options(
    factory: Factory, given: Mapping[str, object], prefix: str = ""
) -> dict[str, Any]:
    """`given`, converted to the types that `factory` declares. Keys are named `prefix + key`."""
    options = accepted_by(factory)
    for name in given:
        if name not in options:
            raise unknown("key", f"{prefix}{name}", (prefix + option for option in options))
    for name, option in options.items():
        if option.default is REQUIRED and name not in given:
            raise UserError(f"'{prefix}{name}' has no default. Add {prefix}{name}=VALUE.")
    return {name: _convert(factory, name, value, prefix + name) for name, value in given.items()}


def with_defaults(factory: Factory, given: Mapping[str, object]) -> dict[str, object]:
    return {name: option.default for name, option in options_of(factory).items()} | dict(given)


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
def _adapter(factory: Factory, name: str) -> TypeAdapter[Any]:
    # Wrapped in a tuple, since pydantic takes no rules for a bare dataclass or model.
    annotation = accepted_by(factory)[name].annotation
    return TypeAdapter(tuple[annotation], config=_RULES)  # type: ignore[valid-type]


def _readings(value: Any) -> Iterator[Any]:
    if isinstance(value, Written):
        text, value = str(value), literal(value)
        yield from (value, text)
    else:
        yield value
    if not isinstance(value, list | tuple):
        yield [value]


def _convert(factory: Factory, name: str, value: Any, key: str) -> Any:
    problems = []
    for reading in _readings(value):
        try:
            (converted,) = _adapter(factory, name).validate_python((reading,))
        except ValidationError as error:
            problems += error.errors()
            continue
        if isinstance(value, Written) and isinstance(converted, str):
            return reading if isinstance(reading, str) else str(value)  # `1.10` is not `1.1`.
        return converted
    for problem in problems:
        if problem["type"] == "literal_error":
            choices = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "")
            raise unknown(f"{key} value", problem["input"], choices.split(", "))
    problem = next((p for p in problems if not p["type"].endswith("tuple_type")), problems[0])
    raise UserError(f"{key}={value} is not valid: {problem['msg'].lower()}.")
