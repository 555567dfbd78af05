"""A sweep's trials, best first."""

from collections.abc import Sequence

from optuna.trial import FrozenTrial, TrialState

from gearzoo.core.tables import Row
from gearzoo.experiments.sweep_file import Objective

_STATES = {TrialState.FAIL: "failed", TrialState.RUNNING: "interrupted"}


def ranked(trials: Sequence[FrozenTrial], objective: Objective) -> list[FrozenTrial]:
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    # Trials of release 0.1.0 have only their own loss to break a tie by.
    tie = "nll" if all("nll" in trial.user_attrs for trial in complete) else "loss"
    complete.sort(key=lambda trial: (objective.cost(trial.values[0]), trial.user_attrs[tie]))
    others = [trial for trial in trials if trial.state != TrialState.COMPLETE]
    return complete + sorted(others, key=lambda trial: trial.state != TrialState.PRUNED)


def row_of(trial: FrozenTrial, objective: Objective) -> Row:
    complete, facts = trial.state == TrialState.COMPLETE, trial.user_attrs
    point = {
        k: str(v) if isinstance(v, list | dict) else v for k, v in facts.get("point", {}).items()
    }
    return {
        "trial": trial.number,
        "state": _STATES.get(trial.state, trial.state.name.lower()),
        objective.name: trial.values[0] if complete else None,
        "std": facts.get("std"),
        **point,
        **({"reason": facts["reason"]} if "reason" in facts and not complete else {}),
    }
