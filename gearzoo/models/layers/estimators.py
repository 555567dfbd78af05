"""Classical classifiers as layers. What they learn is kept as tensors, never as a pickle."""

import numpy as np
import torch
from torch import Tensor

from gearzoo.models.layers.fitted import Batches, FittedLayer, collect, first


class SupportVectors(FittedLayer):
    """scikit-learn's `SVC` with an RBF kernel. Its scores are `SVC.decision_function`'s."""

    vectors: Tensor
    coefficients: Tensor
    intercepts: Tensor
    #: For each pair of classes, +1 at its first class and -1 at its second.
    pairs: Tensor

    def __init__(self, features: int, classes: int, c: float, gamma: float, limit: int) -> None:
        super().__init__()
        self.c, self.gamma, self.limit = c, gamma / features, limit
        one, other = torch.triu_indices(classes, classes, 1)
        self.register_buffer("pairs", torch.eye(classes)[one] - torch.eye(classes)[other])
        self.register_buffer("vectors", torch.zeros(1, features))
        self.register_buffer("coefficients", torch.zeros(1, len(one)))
        self.register_buffer("intercepts", torch.zeros(len(one)))

    def fit(self, batches: Batches) -> None:
        from sklearn.svm import SVC

        features, labels = collect(first(self.limit, batches))
        machine = SVC(C=self.c, gamma=self.gamma, class_weight="balanced")
        machine.fit(features.numpy(), labels.numpy())
        # With two classes scikit-learn turns the sign round.
        sign = -1 if len(machine.classes_) == 2 else 1
        dual = torch.tensor(sign * machine.dual_coef_).float()
        owner = torch.tensor(np.repeat(np.arange(len(machine.classes_)), machine.n_support_))
        pairs = torch.triu_indices(len(machine.classes_), len(machine.classes_), 1).T
        columns = [dual[b - 1] * (owner == a) + dual[a] * (owner == b) for a, b in pairs]
        members = torch.eye(self.pairs.shape[1])[machine.classes_]
        self.pairs = members[pairs[:, 0]] - members[pairs[:, 1]]
        self.vectors = torch.tensor(machine.support_vectors_).float()
        self.coefficients = torch.stack(columns, 1)
        self.intercepts = torch.tensor(sign * machine.intercept_).float()

    def forward(self, features: Tensor) -> Tensor:
        norms = features.square().sum(1, keepdim=True) + self.vectors.square().sum(1)
        kernel = (-self.gamma * (norms - 2 * features @ self.vectors.T)).exp()
        margins = kernel @ self.coefficients + self.intercepts
        votes = (margins.sign() @ self.pairs + self.pairs.abs().sum(0)) / 2
        confidence = margins @ self.pairs
        return votes + confidence / (3 * (confidence.abs() + 1))


class Forest(FittedLayer):
    """scikit-learn's `RandomForestClassifier`. Its scores are `predict_proba`'s."""

    roots: Tensor
    #: The nodes of all trees. A leaf is its own child, so walking on from it changes nothing.
    successors: Tensor
    feature: Tensor
    threshold: Tensor
    shares: Tensor
    #: One entry per level of the deepest tree.
    levels: Tensor

    def __init__(self, classes: int, trees: int, tried: float, limit: int) -> None:
        super().__init__()
        self.trees, self.tried, self.limit = trees, tried, limit
        for name in ("roots", "feature", "levels"):
            self.register_buffer(name, torch.zeros(1, dtype=torch.long))
        self.register_buffer("successors", torch.zeros(2, dtype=torch.long))
        self.register_buffer("threshold", torch.zeros(1))
        self.register_buffer("shares", torch.zeros(1, classes))

    def fit(self, batches: Batches) -> None:
        from sklearn.ensemble import RandomForestClassifier

        features, labels = collect(first(self.limit, batches))
        forest = RandomForestClassifier(
            self.trees,
            max_features=max(1, round(self.tried * features.shape[1] ** 0.5)),
            class_weight="balanced",
            random_state=int(torch.randint(2**31, ())),
        ).fit(features.numpy(), labels.numpy())
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        successors = []
        for root, tree in zip(roots, trees):
            pairs = np.stack([tree.children_left, tree.children_right], 1)
            successors.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
        exact = torch.tensor(np.concatenate([tree.threshold for tree in trees]))
        rounded = exact.float()
        self.threshold = torch.where(rounded > exact, rounded.nextafter(rounded - 1), rounded)
        self.roots = torch.tensor(roots)
        self.successors = torch.tensor(np.concatenate(successors)).flatten()
        self.feature = torch.tensor(np.concatenate([tree.feature for tree in trees])).clamp(min=0)
        self.shares = torch.zeros(len(exact), self.shares.shape[1])
        shares = np.concatenate([tree.value[:, 0] for tree in trees])
        self.shares[:, forest.classes_] = torch.tensor(shares).float()
        self.levels = torch.arange(max(tree.max_depth for tree in trees))

    def forward(self, features: Tensor) -> Tensor:
        nodes = self.roots.expand(features.shape[0], -1)
        for _ in range(len(self.levels)):
            goes_right = features.gather(1, self.feature[nodes]) > self.threshold[nodes]
            nodes = self.successors[2 * nodes + goes_right.long()]
        return self.shares[nodes].mean(1)
