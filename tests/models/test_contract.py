from pathlib import Path

import pytest
import torch

import gearzoo
from gearzoo.training.contract import check_model
from tests.support import TINY_PLUGIN, invoke, refusal
from tests.support import gearzoo as run

MODELS = gearzoo.list_models()


@pytest.mark.parametrize("name", MODELS)
def test_every_model_meets_the_contract(name):
    assert not {check: problem for check, problem in check_model(name).items() if problem}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("channels", "window", "classes"), [(1, 3600, 9), (3, 5001, 2)])
def test_every_model_takes_other_shapes(name, channels, window, classes):
    spec = gearzoo.DataSpec(channels, window, tuple(map(str, range(classes))))
    model = gearzoo.create_model(name, spec)
    assert model(torch.randn(2, channels, window)).shape == (2, model.spec.num_classes)


def test_a_short_window_names_the_shortest_that_works():
    message = refusal("train", "data=simulated", "model=cnn", "data.window=512")
    shortest = int(message.split()[-1].rstrip("."))
    gearzoo.create_model("cnn", gearzoo.DataSpec(1, shortest, ("a", "b")))
    with pytest.raises(gearzoo.UserError, match="too short"):
        gearzoo.create_model("cnn", gearzoo.DataSpec(1, shortest - 1, ("a", "b")))


def test_check_model_passes_the_documented_plugin_and_catches_a_bad_one():
    guide = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    Path("good.py").write_text(guide.split("```python\n")[1].partition("```")[0])
    assert "FAIL" not in run("check-model", "tiny", "plugins=[good.py]").stdout
    mixing = TINY_PLUGIN.partition("    def on_train")[0].replace(
        "nn.ReLU()", "nn.BatchNorm1d(width, track_running_stats=False), nn.ReLU()"
    )
    Path("bad.py").write_text(mixing)
    assert (
        "change with its batch" in run("check-model", "tiny", "plugins=[bad.py]", status=1).stdout
    )
    assert "Did you mean" in invoke("check-model", "wdcn", status=2).stderr
