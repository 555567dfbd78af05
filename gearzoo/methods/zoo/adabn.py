"""Adaptive batch normalisation (Li et al., 2016)."""

from copy import deepcopy

from gearzoo.core.errors import UserError
from gearzoo.core.registry import register_method
from gearzoo.data.module import VibrationData
from gearzoo.methods.method import Method
from gearzoo.methods.pool import Reading, batch_norms, refit_batch_norm
from gearzoo.models.classifier import Classifier


@register_method("adabn")
class AdaBN(Method):
    """Refits batch norm's statistics on the unlabelled recordings, after an ordinary fit.

    Args:
        cautious: Leave the model as it is if the recordings seem to lack many of its classes.
            Their statistics would then move the missing classes onto the others.
    """

    def __init__(self, cautious: bool = True) -> None:
        self.cautious = cautious

    def check(self, model: Classifier, data: VibrationData) -> None:
        super().check(model, data)
        if type(self) is AdaBN and not batch_norms(model):
            raise UserError("This model has no batch norm to refit. Use method=self_training.")

    def adapt(self, model: Classifier, data: VibrationData) -> str | None:
        before = deepcopy(model.state_dict())
        reading = refit_batch_norm(model, data)
        if reading.varied or not self.cautious:
            return self.go_on(model, data, reading)
        model.load_state_dict(before)
        return (
            "The model was not adapted: the unlabelled recordings seem to lack many of its "
            "classes. Add recordings of more of them, or set method.cautious=false."
        )

    def go_on(self, model: Classifier, data: VibrationData, reading: Reading) -> str | None:
        return None
