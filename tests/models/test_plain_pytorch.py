"""Models written the way that PyTorch and Lightning users do, which no built-in one is."""

from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import gearzoo
from gearzoo.models.layers import Standardize
from gearzoo.tasks.scoring import score
from tests.support import QUICK, invoke, read, refusal, vibration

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


KINEMATIC = """
import gearzoo, torch
from torch import nn

@gearzoo.register_model("kinematic")
class Kinematic(gearzoo.Classifier):
    required_orders = ("worn teeth",)

    def __init__(self, spec: gearzoo.DataSpec) -> None:
        super().__init__(spec)
        self.place = spec.orders.index("worn teeth")
        self.net = nn.Sequential(nn.Conv1d(spec.channels, 8, 32, 32), nn.BatchNorm1d(8), nn.ReLU())
        self.head = nn.Linear(9, spec.num_classes)

    def forward(self, windows, rpm, orders):
        hertz = rpm / 60 * orders[:, self.place]
        features = self.net(self.scale(windows)).mean(-1)
        return self.head(torch.cat([features, hertz[:, None] / 1000], 1))
"""


def test_a_model_that_takes_speed_and_orders_gets_them_at_every_stage():
    Path("kinematic.py").write_text(KINEMATIC)
    plugin = "plugins=[kinematic.py]"
    train = ["train", *QUICK, "model=kinematic", plugin, "repeats=1", "jobs=0"]
    assert "FAIL" not in invoke("check-model", "kinematic", plugin).stdout
    invoke(*train, "output=first")
    invoke(*train, "init=first", *HELD_OUT, "method=dann", "output=dann")
    method = ["method=self_training", "method.steps=4", "method.cautious=false"]
    invoke(*train, *HELD_OUT, *method, "output=self")
    np.save("new.npy", vibration())
    given = ["new.npy", "data.sample_rate=20000", "data.rpm=1800"]
    assert "data.orders.worn teeth" in refusal("predict", "first", *given)
    assert "new.npy" in invoke("predict", "first", *given, "data.orders.worn teeth=16").stdout
    invoke("explain", "first", *given, "data.orders.worn teeth=16", "output=page.html")


BACKBONE = """
import gearzoo

@gearzoo.register_model("wrapper")
class Wrapper(gearzoo.Classifier):
    def __init__(self, spec: gearzoo.DataSpec) -> None:
        super().__init__(spec, scaling="minmax")
        self.net = gearzoo.create_model("wdcnn", spec, width=4)
"""


def test_a_model_of_the_zoo_serves_as_a_backbone():
    Path("wrapper.py").write_text(BACKBONE)
    settings = ["model=wrapper", "plugins=[wrapper.py]", "repeats=1", "jobs=0"]
    invoke("train", *QUICK, *settings, "output=out")
    assert gearzoo.load_model("out").net.scale.level.max() < 0.5  # It is 1 until fitted.
    np.save("new.npy", vibration())
    assert "new.npy" in invoke("predict", "out", "new.npy").stdout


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


class InItsMeasure(gearzoo.Detector):
    def measure(self, windows):
        return 0 * Amplifies()(windows)[:, 0]


@pytest.mark.parametrize("cls", [InItsNet, InItsForward, InItsMeasure])
def test_a_model_that_works_in_place_spoils_neither_its_input_nor_the_verdict(cls):
    windows = torch.from_numpy(np.random.default_rng(0).normal(size=(200, 1, 256))).float()
    model, given = cls(SPEC), windows.clone()
    model.fit_layers([(given, torch.arange(200) % 2)])
    scored = score(model, [(given, torch.arange(200) % 2)])
    assert (scored.score > 1).float().mean() < 0.05
    model.probabilities(given)
    assert torch.equal(given, windows)


def test_a_model_without_a_network_is_told_so():
    with pytest.raises(gearzoo.UserError, match=r"Set self\.net"):
        gearzoo.Classifier(SPEC)(torch.zeros(2, 1, 256))


def own_training_step(self, batch, batch_idx):
    windows, labels = batch
    return functional.cross_entropy(self(windows), labels)


@pytest.mark.parametrize(
    ("layers", "methods", "cause"),
    [
        ({"spare": Standardize()}, {}, "never calls its layer 'spare'"),
        ({"loss": nn.CrossEntropyLoss()}, {}, r"self\.loss.*loss\(scores, labels\)"),
        ({"temperature": nn.Parameter(torch.ones(()))}, {}, r"self\.temperature"),
        ({}, {"forward": lambda self, x: x[:, 0, :10]}, r"6 classes.*returns \(2, 10\)"),
        ({}, {"forward": lambda self, x: (x, x)}, "returns tuple"),
        ({}, {"loss": lambda self, scores, labels: scores**2}, "several values a window"),
        ({}, {"loss": lambda self, *both: functional.cross_entropy(*both)}, "reduction='none'"),
        ({}, {"configure_callbacks": lambda self: []}, r"super\(\)\.configure_callbacks"),
        ({}, {"training_step": own_training_step}, "leaves the method's loss out"),
        ({}, {"validation_step": lambda self, batch, index: None}, r"validation_step.*super"),
        ({}, {"on_validation_epoch_end": lambda self: None}, r"validation_epoch_end.*super"),
    ],
)
def test_a_mistake_that_would_pass_unnoticed_is_named(layers, methods, cause):
    def build(self, spec):
        gearzoo.Classifier.__init__(self, spec)
        self.net = nn.Sequential(nn.Flatten(), nn.Linear(2 * spec.window, spec.num_classes))

    held_out = {"protocol": "speed", "holdout": 30, "adapt": True}
    data = gearzoo.create_data("simulated", seconds=0.1, window=256, **held_out)
    model = type("Mistaken", (gearzoo.Classifier,), {"__init__": build, **methods})(data.spec)
    for name, layer in layers.items():
        setattr(model, name, layer)
    callbacks = [gearzoo.EarlyStopping(), gearzoo.create_method("coral")]
    trainer = lightning.Trainer(fast_dev_run=True, devices=1, callbacks=callbacks)
    with pytest.raises(gearzoo.UserError, match=cause):
        trainer.fit(model, data)
