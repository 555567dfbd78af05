"""ordernet: a fault is the evidence at its own order, and healthy is the lack of any."""

import torch
from torch import Tensor

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Share
from gearzoo.core.batch import Batch
from gearzoo.core.charts import Diagnostics
from gearzoo.core.errors import UserError
from gearzoo.core.orders import orders_of_class
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.layers.combs import ORDINARY_EVIDENCE
from gearzoo.models.layers.fitted import Batches, first
from gearzoo.models.layers.order_evidence import OrderEvidence, Readings
from gearzoo.models.layers.order_scorer import OrderScorer

#: A window must hold this many turns for its orders to stand apart.
_FEWEST_TURNS = 4
#: How much farther than the farthest 1 % of training windows a familiar window may lie.
_MARGIN = 1.25


@register_model("ordernet")
class OrderNet(Classifier):
    """Envelope spectra read at each fault's order, for parts and machines never seen.

    Args:
        harmonics: How many harmonics of an order make its comb.
        tolerance: How far a line may lie from where the stated speed and order put it.
        lines: The size of an envelope spectrum. It reaches `lines / 4` cycles a window or more.
        max_windows: The most training windows that are used.
    """

    source = "gearzoo"
    recipe = Recipe(epochs=1, batch_size=4)
    window_seconds = 2.0

    limits: Tensor

    def __init__(
        self,
        spec: DataSpec,
        harmonics: Count = 4,
        tolerance: Share = 0.04,
        lines: Count = 8192,
        max_windows: Count = 768,
    ) -> None:
        super().__init__(spec, "none")
        own = [
            orders_of_class(name, spec.faults.get(name, ()), spec.orders)
            if name != spec.healthy
            else []
            for name in spec.classes
        ]
        nameless = any(not found and name != spec.healthy for name, found in zip(spec.classes, own))
        self.max_windows, self._own = (
            max_windows,
            [o for o in spec.orders if any(o in c for c in own)],
        )
        self.evidence = OrderEvidence(
            spec, harmonics, tolerance, 1 << (lines - 1).bit_length(), nameless
        )
        owners = torch.tensor([[order in found for order in spec.orders] for found in own]).bool()
        self.scorer = OrderScorer(owners, self.evidence.traits)
        self.register_buffer("limits", torch.full((2,), torch.inf))

    @property
    def required_orders(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.spec.orders if self.scorer.discriminates else tuple(self._own)

    def forward(self, windows: Tensor, *kinematics: Tensor) -> Tensor:
        readings = self._read(windows, kinematics, traits=self.scorer.discriminates)
        scores: Tensor = self.scorer(readings.evidence, readings.traits)
        return scores

    def strangeness(self, windows: Tensor, *kinematics: Tensor) -> Tensor:
        """A new bearing is familiar. A dead sensor, plain noise, or a comb that no named order
        explains is not: the speed or the orders are wrong, or the fault is of another kind."""
        readings = self._read(windows, kinematics, rivals=True)
        oddness = (self._oddness(readings) / self.limits).amax(1)
        return torch.where(readings.alive & (readings.turns >= _FEWEST_TURNS), oddness, 2.0)

    def check_speeds(self, slowest_rpm: float) -> None:
        spec = self.spec
        if not spec.orders:
            raise UserError(
                "ordernet needs fault orders. Give each with data.orders.CLASS=ORDER, or in a "
                "manifest's order.CLASS columns."
            )
        turns = spec.turns or slowest_rpm / 60 * spec.window / (spec.sample_rate or 1)
        if turns < _FEWEST_TURNS:
            raise UserError(
                f"A window is {turns:.2g} turns of the slowest shaft, and ordernet does best with "
                f"20 or more. Raise data.{'turns' if spec.turns else 'window'}."
            )

    @torch.no_grad()
    def fit_layers(self, batches: Batches) -> None:
        sample = [Batch.of(batch) for batch in first(self.max_windows, batches)]
        orders = torch.cat([self._kinematics(b.windows, b.kinematics)[1] for b in sample])
        self.scorer.arrange(orders)
        traits = self.scorer.discriminates
        found = Readings.join(
            [self._read(b.windows, b.kinematics, traits, rivals=True) for b in sample]
        )
        self.scorer.fit(found.evidence, found.traits, torch.cat([batch[1] for batch in sample]))
        self.limits = _MARGIN * self._oddness(found).quantile(0.99, dim=0)
        self.limits.clamp_(min=torch.tensor([ORDINARY_EVIDENCE, 1.0]))
        self.fitted.fill_(1)

    def diagnostics(self) -> Diagnostics:
        by_order = [name for name, s in zip(self.spec.classes, self.scorer.state_of.tolist()) if s]
        return {
            "classes_found_by_order": by_order,
            "threshold": float(self.scorer.threshold),
            "discriminant": self.scorer.discriminates,
        }

    def _oddness(self, readings: Readings) -> Tensor:
        explained = self.scorer.explains(readings.evidence)
        return torch.stack([torch.where(explained, 0.0, readings.rival), readings.whiteness], 1)

    def _read(
        self,
        windows: Tensor,
        kinematics: tuple[Tensor, ...],
        traits: bool = False,
        *,
        rivals: bool = False,
    ) -> Readings:
        rpm, orders = self._kinematics(self.checked(windows), kinematics)
        readings: Readings = self.evidence(windows, rpm, orders, traits, rivals)
        return readings

    def _kinematics(self, windows: Tensor, given: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        if given:
            return tuple(tensor.float() for tensor in given)
        if self.spec.orders and self.fitted:
            raise UserError(
                "This model takes (windows, rpm, orders), with a row of orders for "
                f"{list(self.spec.orders)} a window."
            )
        rpm = torch.full_like(windows[:, 0, 0], 1500)
        return rpm, windows.new_zeros(windows.shape[0], len(self.spec.orders))
