import pytest
import torch

import gearzoo as api
from tests.support import QUICK, gearzoo, read

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("model", ["eca_cn", "subcnn"])
def test_a_graphed_fit_follows_the_eager_one_and_loads_on_the_cpu(model):
    losses = []
    for graph in (True, False):
        options = [f"recipe.cuda_graph={graph}", "recipe.mixed_precision=false", "recipe.lr=1e-4"]
        gearzoo("train", *QUICK, f"model={model}", "repeats=1", *options, f"output={graph}")
        losses.append([row["train/loss"] for row in read(f"{graph}/seed-0/history.json")])
    assert losses[0] == pytest.approx(losses[1], rel=0.02)
    assert read("True/summary.json")["device"] != "cpu"
    assert api.load_model("True").device.type == "cpu"
