"""All of a run's seeds as one model."""

import hashlib
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gearzoo.core.errors import UserError
from gearzoo.core.registry import MODELS
from gearzoo.models.classifier import Classifier


class Ensemble(Classifier):
    """Its probabilities are the mean of its members' calibrated ones."""

    members: Sequence[Classifier]

    @classmethod
    def of(cls, members: Sequence[Classifier]) -> "Ensemble":
        first = members[0]
        if any(member.spec != first.spec for member in members):
            raise UserError("These seeds take different input. Give one run's folder.")
        whole = cls(first.spec, "none")
        whole.members = nn.ModuleList(members)  # type: ignore[assignment]
        whole.scale, whole.novelty, whole.provenance = first.scale, first.novelty, first.provenance
        whole.required_orders = first.required_orders
        if hasattr(first, "component_probabilities"):
            vars(whole)["component_probabilities"] = whole._components
        return whole.eval()

    def forward(self, windows: Tensor, *kinematics: Tensor) -> Tensor:
        logs = [(m(windows, *kinematics) / m.temperature).log_softmax(1) for m in self.members]
        return torch.stack(logs).logsumexp(0) - math.log(len(logs))

    def judge(
        self, scores: Tensor, windows: Tensor, kinematics: tuple[Tensor, ...], rpm: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        # A detector's judgement follows from its own scores.
        judged = [
            member.judge(member(windows) if self.spec.detects else scores, windows, kinematics, rpm)
            for member in self.members
        ]
        strangeness, score = (torch.stack(column).mean(0) for column in zip(*judged))
        return strangeness, score

    def _components(self, windows: Tensor) -> Tensor:
        chances = [m.component_probabilities(windows) for m in self.members]  # type: ignore[operator]
        return torch.stack(chances).mean(0)


def model_name(model: Classifier) -> str:
    first = model.members[0] if isinstance(model, Ensemble) else model
    return MODELS.name_of(type(first)) or type(first).__name__


def model_id(model: Classifier) -> str:
    """Its name and a hash of its weights, such as `gearnet-1a2b3c4d` or `gearnet-x3-5e6f7a8b`."""
    content = hashlib.sha256()
    for tensor in model.state_dict().values():
        content.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().tobytes())
    seeds = f"-x{len(model.members)}" if isinstance(model, Ensemble) else ""
    return f"{model_name(model)}{seeds}-{content.hexdigest()[:8]}"
