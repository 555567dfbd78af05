"""What would make a sweep's ranking mean less than it seems to."""

from collections.abc import Sequence

from gearzoo.config.overrides import combine, flatten
from gearzoo.config.run import RunConfig
from gearzoo.config.swept import applied
from gearzoo.core.errors import UserError
from gearzoo.core.registry import MODELS
from gearzoo.core.terminal import say
from gearzoo.experiments.sweep_file import SweepFile


def check_options_used(file: SweepFile) -> None:
    probes = file.probes()
    used = {key for point in probes for key in applied(point)}
    for key in flatten(combine(probes[0])):
        kind, option = key.partition(".")[0], key.rpartition(".")[2]
        if kind in ("model", "method") and not {key, f"{kind}.{option}"} & used:
            raise UserError(f"No {kind} of this sweep has the option {key}. Remove it.")


def check_one_loss(file: SweepFile, probes: Sequence[RunConfig], *, stored: bool) -> None:
    """For a sweep that ranks by `val/loss`. One that is stored already goes on, with a remark."""
    classes = [MODELS.get(config.model.name) for config in probes]
    losses = {(getattr(cls, "loss", None), getattr(cls, "step", None)) for cls in classes}
    smoothings = {config.recipe.label_smoothing for config in probes}
    smoothed = file.parameters.get("recipe.label_smoothing")
    if len(losses) > 1 or len(smoothings) > 1 or (smoothed and smoothed.values is None):
        problem = "This sweep's trials have different losses, so val/loss cannot compare them."
        if not stored:
            raise UserError(f"{problem} Set metric.name to val/nll, or leave it out.")
        say(f"{problem} It keeps its objective; in a new output, val/nll would choose better.")
