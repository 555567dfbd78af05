"""From the evidence at each order to classes, by one scorer that all orders share."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gearzoo.models.layers.combs import ORDINARY_EVIDENCE
from gearzoo.models.layers.discriminant import Discriminant
from gearzoo.models.layers.fitted import ResizingBuffers
from gearzoo.models.layers.scaling import Standardize

#: Where no order shows, the classes that have none are likelier than a fault too faint to show.
_ORDERLESS_SHARE = 0.6
_RIDGE, _SHRINKAGE, _LEAST_CHANCE = 0.0015, 0.3, 1e-4
#: Where training leaves a wide gap for the threshold, this draws it to the ordinary evidence.
_PULL = 0.1


class OrderScorer(ResizingBuffers):
    """A window is in one state: some class's orders show, or none does (state 0).

    A bearing fault's order shows only when the fault is there, so one weighing of the evidence
    serves all such orders, on any machine. A shaft's harmonics show on healthy machines too. So
    their faults, and classes with no order, are in state 0, and a discriminant on the traits tells
    apart the classes that share a state.
    """

    #: `(classes, orders)`: whose order each is.
    owners: Tensor
    #: `(states, orders)`, and each class's state.
    states: Tensor
    state_of: Tensor
    #: An order's log odds are `slope × (evidence - threshold)`.
    slope: Tensor
    threshold: Tensor
    #: Each class's share of state 0.
    unseen: Tensor

    def __init__(self, owners: Tensor, traits: int) -> None:
        super().__init__()
        classes, orders = owners.shape
        self.discriminates = self._in_state_0 = False
        self.standardize, self.discriminant = (
            Standardize(),
            Discriminant(traits, classes, _SHRINKAGE),
        )
        self.register_buffer("owners", owners, persistent=False)
        self.register_buffer("states", torch.zeros(1, orders))
        self.register_buffer("state_of", torch.zeros(classes, dtype=torch.long))
        self.register_buffer("slope", torch.zeros(()))
        self.register_buffer("threshold", torch.tensor(ORDINARY_EVIDENCE))
        self.register_buffer("unseen", torch.full((classes,), 1 / classes))

    def arrange(self, orders: Tensor) -> None:
        """Give each class its state, by the orders of the training windows."""
        synchronous = ((orders < 1.05) | ((orders / orders.round() - 1).abs() < 1e-3)).all(0)
        same = (orders[:, :, None] == orders[:, None]).all(0).float()
        # Names for one order count as the first of them.
        merged = same * (same.cumsum(1) == 1)
        own = ((self.owners & ~synchronous).float() @ merged).clamp(max=1)
        rows = [(0.0,) * own.shape[1], *map(tuple, own.tolist())]
        states = list(dict.fromkeys(rows))
        self.states = torch.tensor(states).view(len(states), -1)
        self.state_of = torch.tensor([states.index(row) for row in rows[1:]])
        self._note_shared_states()

    def fit(self, evidence: Tensor, traits: Tensor, labels: Tensor) -> None:
        if self.discriminates:
            self.standardize.fit([(traits, labels)])
            self.discriminant.fit([(self.standardize(traits), labels)])
        if len(self.states) > 1:
            self._fit_scorer(evidence, labels)

    def forward(self, evidence: Tensor, traits: Tensor) -> Tensor:
        """Log probabilities."""
        shares = self._shares(self.unseen)
        if self.discriminates:
            likelihoods = self.discriminant(self.standardize(traits))[:, None]
            told = (likelihoods + shares.clamp(min=1e-30).log() - 1e4 * (shares == 0)).softmax(-1)
            # Between healthy and a faint fault it would go by the assembly.
            plain = shares[:1].expand_as(told[:, :1])
            shares = told if self._in_state_0 else torch.cat([plain, told[:, 1:]], 1)
        chances = self._chances(self.slope * (evidence - self.threshold))
        return ((chances.unsqueeze(-1) * shares).sum(1) + _LEAST_CHANCE).log()

    def explains(self, evidence: Tensor) -> Tensor:
        """Whether some class's orders show."""
        return self._chances(self.slope * (evidence - self.threshold))[:, 0] < 0.5

    def _chances(self, presence: Tensor) -> Tensor:
        return (
            (presence @ self.states.T).softmax(1)
            if len(self.states) > 1
            else presence.new_ones(presence.shape[0], 1)
        )

    def _shares(self, unseen: Tensor) -> Tensor:
        """`(states, classes)`: how each state divides among the classes, by itself."""
        members = (
            self.state_of == torch.arange(len(self.states), device=unseen.device)[:, None]
        ).float()
        return torch.cat([unseen[None], members[1:] / members[1:].sum(1, keepdim=True)])

    @torch.enable_grad()
    def _fit_scorer(self, evidence: Tensor, labels: Tensor) -> None:
        slope, shift = (torch.tensor(start, requires_grad=True) for start in (1.0, 0.0))
        faint = torch.zeros(len(self.state_of), requires_grad=True)
        orderless, weights = self.state_of == 0, 1 / torch.bincount(labels)[labels]
        share = _ORDERLESS_SHARE * bool(orderless.any())

        def unseen() -> Tensor:
            faults = faint.masked_fill(orderless, -torch.inf).softmax(0)
            return share * orderless / orderless.sum().clamp(min=1) + (1 - share) * faults

        def surprise() -> Any:
            optimizer.zero_grad()
            chances = self._chances(slope * (evidence - ORDINARY_EVIDENCE - shift)) @ self._shares(
                unseen()
            )
            losses = functional.nll_loss((chances + 1e-3).log(), labels, reduction="none")
            loss = (
                losses @ weights / weights.sum()
                + _RIDGE * (slope.square() + faint @ faint)
                + _PULL * shift.square()
            )
            loss.backward()
            return loss

        optimizer = torch.optim.LBFGS(
            [slope, shift, faint], max_iter=60, line_search_fn="strong_wolfe"
        )
        optimizer.step(surprise)
        self.slope, self.threshold = slope.detach(), ORDINARY_EVIDENCE + shift.detach()
        self.unseen = unseen().detach()

    def _note_shared_states(self) -> None:
        states = self.state_of.tolist()
        self._in_state_0 = states.count(0) > 1
        self.discriminates = len(set(states)) < len(states)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        super()._load_from_state_dict(state, prefix, *rest)
        self._note_shared_states()
