"""Models written the way that PyTorch and Lightning users do, which no built-in one is."""

from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from torch import nn

import gearzoo
from gearzoo.models.layers import Standardize
from gearzoo.tasks.scoring import score
from tests.support import QUICK, invoke, read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

PLUGIN = """
import gearzoo
from torch import nn

@gearzoo.register_model("habits")
class Habits(gearzoo.Classifier):
    def __init__(self, spec: gearzoo.DataSpec) -> None:
        super().__init__(spec)
        self.conv, self.norm = nn.LazyConv1d(8, 32, 32), nn.LazyBatchNorm1d()
        self.head = nn.LazyLinear(spec.num_classes)

    def forward(self, x):
        x -= x.mean(-1, keepdim=True)
        return self.head(self.norm(self.conv(x)).relu().mean(-1))

    def step(self, windows, labels):
        scores = self(windows)
        self.log("size" if self.training else "size when validating", scores.abs().mean())
        return self.loss(scores, labels), scores
"""
SPEC = gearzoo.DataSpec(channels=1, window=256, classes=("a", "b"))
HELD_OUT = ["data.protocol=speed", "data.holdout=30", "data.adapt=true"]


def test_own_forward_lazy_layers_and_logging_pass_through_every_stage():
    Path("habits.py").write_text(PLUGIN)
    plugin = "plugins=[habits.py]"
    train = ["train", *QUICK, "model=habits", plugin, "repeats=1", "jobs=0"]
    assert "FAIL" not in invoke("check-model", "habits", plugin).stdout
    invoke(*train, "recipe.mixed_precision=true", "output=first")
    assert read("first/seed-0/history.json")[-1]["size when validating"] > 0
    invoke(*train, "init=first", *HELD_OUT, "method=dann", "output=dann")
    invoke(*train, *HELD_OUT, "method=self_training", "method.steps=4", "output=self")
    data = gearzoo.create_data("simulated", seconds=0.5, speeds=[30], window=2048)
    trainer = lightning.Trainer(devices=1, logger=False, enable_progress_bar=False)
    assert trainer.predict(gearzoo.load_model("first"), data)[0].shape[1] == 6


class Amplifies(nn.Module):
    def forward(self, windows):
        return windows.mul_(1000)[:, 0, :2]


class InItsNet(gearzoo.Classifier):
    def __init__(self, spec):
        super().__init__(spec, scaling="none")
        self.net = Amplifies()


class InItsForward(gearzoo.Classifier):
    def forward(self, windows):
        return Amplifies()(windows)


@pytest.mark.parametrize("cls", [InItsNet, InItsForward])
def test_a_model_that_works_in_place_spoils_neither_its_input_nor_the_verdict(cls):
    windows = torch.from_numpy(np.random.default_rng(0).normal(size=(200, 1, 256))).float()
    model, given = cls(SPEC), windows.clone()
    model.fit_layers([(given, torch.arange(200) % 2)])
    assert score(model, [(given, torch.arange(200) % 2)]).unfamiliar.float().mean() < 0.05
    model.probabilities(given)
    assert torch.equal(given, windows)


def test_a_fitted_layer_that_is_never_called_is_named():
    model = InItsForward(SPEC)
    model.spare = Standardize()
    with pytest.raises(gearzoo.UserError, match="never calls its layer 'spare'"):
        model.fit_layers([(torch.randn(20, 1, 256), torch.arange(20) % 2)])
