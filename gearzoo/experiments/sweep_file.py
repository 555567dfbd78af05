"""A sweep file in W&B's format, as far as it can be honoured without a server."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from gearzoo.config.overrides import Settings
from gearzoo.config.schema import Count, check_options, options_of
from gearzoo.core.errors import UserError, unknown
from gearzoo.core.metrics import OBJECTIVES, metric_of
from gearzoo.experiments.hyperband import Hyperband
from gearzoo.experiments.space import Parameter, check_bounds, read_parameters

SEARCHES = ("grid", "random", "bayes")
_MACROS = ("env", "interpreter", "program", "args", "args_no_hyphens", "args_json")
_DEFAULT_TRIALS = 20
_NOT_SWEPT = ("output", "jobs", "cluster", "plugins", "wandb", "loggers", "validation_folds")


@dataclass(frozen=True)
class SweepKeys:
    method: Literal["grid", "random", "bayes"]
    parameters: Any
    metric: Settings | None = None
    early_terminate: Settings | None = None
    run_cap: Count | None = None
    program: str | None = None
    command: tuple[str, ...] = ()
    name: str | None = None
    description: str | None = None
    project: str | None = None
    entity: str | None = None


@dataclass(frozen=True)
class Objective:
    name: str = "val/nll"
    goal: Literal["minimize", "maximize"] = "minimize"
    target: float | None = None

    def cost(self, value: float) -> float:
        return value if self.goal == "minimize" else -value


class SweepFile:
    def __init__(self, tree: Settings) -> None:
        if foreign := [key for key in tree if key not in options_of(SweepKeys)]:
            problem = unknown("sweep key", foreign[0], options_of(SweepKeys))
            raise UserError(f"'{foreign[0]}' cannot be honoured locally. {problem}")
        self.keys = keys = SweepKeys(**check_options(SweepKeys, tree))
        self.parameters = read_parameters(keys.parameters)
        self.objective = _objective(keys.metric or {})
        self.hyperband = None
        if keys.early_terminate:
            options = check_options(Hyperband, keys.early_terminate, "early_terminate.")
            self.hyperband = Hyperband(**options)
        self.experiment, self.settings = _train_arguments(keys)
        self.trials = keys.run_cap or _DEFAULT_TRIALS
        for key, parameter in self.parameters.items():
            if key.split(".")[0] in _NOT_SWEPT:
                raise UserError(f"'{key}' cannot be swept. Put {key}=VALUE in `command` instead.")
            if keys.method == "grid" and parameter.values is None:
                raise UserError(f"A grid needs a list of `values` for '{key}', or method: random.")
        if keys.method == "grid":
            size = math.prod(len(p.values or ()) for p in self.parameters.values())
            self.trials = min(size, keys.run_cap or size)

    def grid(self) -> Iterator[Settings]:
        rows = product(*(parameter.values or () for parameter in self.parameters.values()))
        return (dict(zip(self.parameters, row)) for row in rows)

    def check_for_wandb(self, written: object) -> None:
        """Refuse what would fail on W&B's server. `written` is the file as plain YAML reads it."""
        for word in self.keys.command:
            if (macro := re.fullmatch(r"\$\{(\w+)\}", word)) and macro[1] not in _MACROS:
                raise UserError(f"gearzoo train cannot read the macro {word}. Use ${{args}}.")
        if str((self.keys.metric or {}).get("name")).endswith("_mean"):
            raise UserError(f"No run logs that metric. Set metric.name to {self.objective.name}.")
        check_bounds(written.get("parameters") if isinstance(written, dict) else None)

    def probes(self) -> list[Settings]:
        """Points that between them have every listed value, to check before any trial runs."""
        typical = {key: p.typical_values() for key, p in self.parameters.items()}
        first = {key: values[0] for key, values in typical.items()}
        return [first, *(first | {key: v} for key, values in typical.items() for v in values[1:])]


def suggest(trial: Any, key: str, parameter: Parameter) -> Any:
    """Optuna searches 0..1, or a list's positions, so that every distribution is a mapping."""
    if parameter.quantile:
        return parameter.quantile(trial.suggest_float(key, 0, 1))
    values = parameter.values or []
    return values[trial.suggest_categorical(key, range(len(values)))]


def _objective(metric: Settings) -> Objective:
    options = check_options(Objective, metric, "metric.")
    options["name"] = name = options.get("name", Objective.name).removesuffix("_mean")
    if name.startswith("test"):
        raise UserError(
            f"The objective '{name}' is a test metric, and choosing by it would spoil the test. "
            "Use a validation metric, such as val/balanced_accuracy."
        )
    if name not in OBJECTIVES:
        raise unknown("metric.name", name, OBJECTIVES)
    if "goal" not in options and (known := metric_of(name)) and not known.lower_is_better:
        raise UserError(f"W&B minimizes by default, which is wrong for {name}. Add goal: maximize.")
    return Objective(**options)


def _train_arguments(keys: SweepKeys) -> tuple[str | None, list[str]]:
    """The experiment and the fixed settings in the command that an agent would run."""
    words = [keys.program or "" if word == "${program}" else word for word in keys.command]
    words = [
        re.sub(r"\$\{envvar:(\w*)\}", lambda found: os.environ.get(found[1], found[1]), word)
        for word in words or (keys.program or "").split()
        if not re.fullmatch(r"\$\{\w+\}", word)
    ]
    if "train" not in words:
        if any(word.endswith(".py") for word in words) or keys.command:
            raise UserError(
                f"'{'command' if keys.command else 'program'}' cannot be honoured locally: trials "
                "run `gearzoo train`. Write command: [gearzoo, train, EXPERIMENT, '${args}']."
            )
        return None, []
    arguments = words[words.index("train") + 1 :]
    if arguments and "=" not in arguments[0]:
        return arguments[0], arguments[1:]
    return None, arguments
