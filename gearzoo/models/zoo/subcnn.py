"""AHC-SFD: windows are clustered by their mean, and each cluster has its own CNN branch."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import Count, Index
from gearzoo.core.charts import Chart, Diagnostics
from gearzoo.core.errors import UserError
from gearzoo.core.registry import register_model
from gearzoo.core.spec import DataSpec
from gearzoo.models.classifier import Classifier
from gearzoo.models.diana import diana
from gearzoo.models.layers import Stem, conv, max_pool
from gearzoo.models.layers.conv import ShortConv
from gearzoo.models.layers.fitted import Batches, FittedLayer
from gearzoo.models.layers.scaling import Centre, Scaling

#: The paper's Table 3. Each stage is two convolutions (channels, kernel, stride) and a pooling.
_STAGES = ((16, 8, 2), (64, 4, 2), (256, 4, 2), (512, 2, 1))


def table3_branch(spec: DataSpec) -> tuple[nn.Sequential, int]:
    """One branch, and the number of features that it gives."""
    # Scaled to 0..1, a window is mostly a constant that moves with its peaks and slows learning.
    stages = OrderedDict[str, nn.Module](centre=Centre())
    inputs, length = spec.channels, spec.window
    for number, (width, kernel, stride) in enumerate(_STAGES, 1):
        layer = ShortConv if width >= 256 else conv
        opening = (Stem if number == 1 else layer)(inputs, width, kernel, stride)
        closing = layer(width, width, kernel, stride)
        for _ in range(2):
            length = (length - kernel) // stride + 1
        # At 2,048 samples one value reaches the last pooling, which would leave nothing.
        pooling = max_pool(2) if length > 1 else nn.Identity()
        # Pooling before the second ReLU gives the same result for half the work.
        stages[f"stage{number}"] = nn.Sequential(opening, nn.ReLU(), closing, pooling, nn.ReLU())
        inputs, length = width, max(1, length // 2)
    branch = nn.Sequential(stages | {"flatten": nn.Flatten()})
    convolutions: list[Any] = [
        layer for layer in branch.modules() if isinstance(layer, nn.Conv2d | nn.Linear)
    ]
    for layer in convolutions:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(layer.bias)
    return branch, inputs * length


def dense_head(features: int, hidden: int, classes: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, classes))


@register_model("cnn")
class CNN(Classifier):
    """The SubCNN paper's eight-layer CNN with a single branch.

    Args:
        hidden: The width of the dense layer.
        scaling: How windows are scaled: `training`, `level`, `minmax` or `none`.
    """

    source = "Intelligent Detection Method of Gearbox Based on Adaptive Hierarchical Clustering"
    recipe = Recipe(
        epochs=200,
        batch_size=30,
        optimizer="adam",
        lr=5e-4,
        schedule="constant",
        patience=10,
        mixed_precision=True,
        cuda_graph=True,
    )

    def __init__(self, spec: DataSpec, hidden: Count = 50, scaling: Scaling = "minmax") -> None:
        super().__init__(spec, scaling)
        self.net, features = table3_branch(spec)
        self.net.add_module("head", dense_head(features, hidden, spec.num_classes))


class MeanClusters(FittedLayer):
    """Assigns each raw window to a DIANA cluster of the training windows' means."""

    boundaries: Tensor
    #: The mean silhouette for k = 2, 3, ...
    silhouettes: Tensor
    #: Training windows by cluster and class.
    census: Tensor

    def __init__(self, classes: int, clusters: int | None, channel: int) -> None:
        super().__init__()
        self.classes, self.clusters, self.channel = classes, clusters, channel
        self.register_buffer("boundaries", torch.zeros(0))
        self.register_buffer("silhouettes", torch.zeros(0))
        self.register_buffer("census", torch.zeros(1, classes, dtype=torch.long))

    def fit(self, batches: Batches) -> None:
        pieces = [(windows[:, self.channel].mean(-1), labels) for windows, labels in batches]
        means, labels = map(torch.cat, zip(*pieces))
        found = diana(means.numpy(), max(self.classes, self.clusters or 0))
        best = max(found, key=lambda k: found[k][1], default=1)
        k = min(self.clusters, len(found) + 1) if self.clusters else best
        self.boundaries = torch.tensor(found[k][0] if k > 1 else []).float()
        self.silhouettes = torch.tensor([silhouette for _, silhouette in found.values()])
        cells = self._nearest(means) * self.classes + labels
        self.census = torch.bincount(cells, minlength=k * self.classes).view(k, self.classes)

    def forward(self, windows: Tensor) -> Tensor:
        return self._nearest(windows[:, self.channel].mean(-1))

    def _nearest(self, means: Tensor) -> Tensor:
        return (means[:, None] > self.boundaries).long().sum(1)


class Branches(nn.ModuleList):
    """Runs each window through its own cluster's branch."""

    def forward(self, windows: Tensor, cluster: Tensor) -> Tensor:
        if windows.is_cuda or torch.compiler.is_exporting():
            # Shapes that do not depend on the data: nothing to wait for, and a graph can hold it.
            features: Tensor = self[0](windows)
            for index in range(1, len(self)):
                features = torch.where(cluster[:, None] == index, self[index](windows), features)
            return features
        order = cluster.argsort(stable=True)
        groups = windows[order].split(torch.bincount(cluster, minlength=len(self)).tolist())
        # DDP waits for a gradient from every branch, even from one that has no window.
        everyone = torch.distributed.is_available() and torch.distributed.is_initialized()
        outputs = [branch(group) for branch, group in zip(self, groups) if len(group) or everyone]
        return torch.cat(outputs)[order.argsort()]


@register_model("subcnn")
class SubCNN(Classifier):
    """One CNN branch per DIANA cluster of window means, with k chosen by the silhouette.

    Args:
        clusters: The number of branches. By default the silhouette chooses it.
        cluster_channel: The channel whose mean decides a window's branch.
        hidden: The width of the dense layer.
        scaling: How windows are scaled: `training`, `level`, `minmax` or `none`.
    """

    source = CNN.source
    recipe = CNN.recipe

    def __init__(
        self,
        spec: DataSpec,
        clusters: Count | None = None,
        cluster_channel: Index = 0,
        hidden: Count = 50,
        scaling: Scaling = "minmax",
    ) -> None:
        super().__init__(spec, scaling)
        if cluster_channel >= spec.channels:
            raise UserError(f"model.cluster_channel must be below {spec.channels}.")
        self.router = MeanClusters(spec.num_classes, clusters, cluster_channel)
        branch, features = table3_branch(spec)
        self.branches = Branches([branch])
        self.head = dense_head(features, hidden, spec.num_classes)

    def forward(self, windows: Tensor) -> Tensor:
        cluster = self.router(self.checked(windows))
        scores: Tensor = self.head(self.branches(self.scale(windows), cluster))
        return scores

    def fit_layers(self, batches: Batches) -> None:
        super().fit_layers(batches)
        self._grow(len(self.router.census))

    def diagnostics(self) -> Diagnostics:
        silhouettes = {str(k): value for k, value in enumerate(self.router.silhouettes.tolist(), 2)}
        census = self.router.census.tolist()
        return {"clusters": len(census), "silhouettes": silhouettes, "cluster_classes": census}

    @staticmethod
    def charts(diagnostics: Diagnostics) -> list[Chart]:
        by_k, caption = (
            diagnostics["silhouettes"],
            "Silhouette against k, for the training windows' means.",
        )
        points = list(map(int, by_k)), list(by_k.values())
        axes = "clusters, k", "mean silhouette"
        return (
            [Chart("silhouette", caption, *axes, *points, diagnostics["clusters"])] if by_k else []
        )

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        branch = f"{prefix}branches."
        self._grow(
            len({key[len(branch) :].split(".")[0] for key in state if key.startswith(branch)})
        )
        super()._load_from_state_dict(state, prefix, *rest)

    def _grow(self, count: int) -> None:
        del self.branches[count:]
        while len(self.branches) < count:
            self.branches.append(table3_branch(self.spec)[0].to(self.device).train(self.training))
