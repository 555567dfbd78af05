"""The hand-over: arrays, ensembles, CSV and the manual's onnxruntime example."""

import csv
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import gearzoo
from tests.support import invoke, manual_blocks, refusal


@pytest.fixture(scope="module")
def signal():
    return gearzoo.create_data("simulated", seconds=0.5, speeds=[35]).table[-1].signal[:2]


@pytest.mark.parametrize("kind", ["f2", "f4", "f8", ">f8"])
def test_arrays_of_any_length_and_float_type_are_taken(trained, signal, kind):
    model, whole = gearzoo.load_model(trained[0]), signal.astype(kind)
    windows = torch.from_numpy(whole.astype("f4")).unfold(1, 2048, 2048).transpose(0, 1)
    expected = model.probabilities(windows).mean(0).detach().numpy()
    for given in (whole, whole.T, whole[None]):
        np.testing.assert_allclose(model.probabilities(given)[0], expected, atol=1e-5)
    (row,) = gearzoo.predict(model, whole)
    assert list(row["probabilities"].values()) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(gearzoo.UserError, match="too short"):
        model.probabilities(whole[:, :100])


def test_an_ensemble_is_the_mean_of_the_seeds_everywhere(trained, signal):
    run = trained[0]
    np.save("new.npy", signal[:, :2048])
    seeds = [gearzoo.predict(path, "new.npy")[0] for path in sorted(run.glob("seed-*/best.ckpt"))]
    expected = np.mean([list(row["probabilities"].values()) for row in seeds], 0)
    printed = invoke("predict", run, "new.npy", "--ensemble", "--csv").stdout
    (row,) = csv.DictReader(printed.splitlines())
    found = [float(value) for column, value in row.items() if column.startswith("p(")]
    assert found == pytest.approx(expected, abs=1e-5)
    assert len({row["model"], *(seed["model"] for seed in seeds)}) == 4
    assert gearzoo.evaluate(run, ensemble=True)["model"] == row["model"]
    invoke("export", run, "all.onnx", "--ensemble")
    session = onnxruntime.InferenceSession("all.onnx")
    np.testing.assert_allclose(
        session.run(None, {"windows": signal[None, :, :2048]})[0][0], expected, atol=1e-4
    )
    assert session.get_modelmeta().custom_metadata_map["model_id"] == row["model"]
    shutil.copy(run / "model.ckpt", "alone.ckpt")
    assert "run's folder" in refusal("predict", "alone.ckpt", "new.npy", "--ensemble")


def test_the_manuals_onnx_example_agrees_with_predict(trained, signal, capsys):
    gearzoo.export(trained[0], "model.onnx")
    (example,) = (b for b in manual_blocks("predicting.md", "python") if "onnxruntime" in b)
    for gain in (1, 1000):
        np.savetxt("new.csv", gain * signal.T, delimiter=",")
        exec(example, {})
        label = gearzoo.predict(trained[0], Path("new.csv"))[0]["label"]
        assert capsys.readouterr().out == f"{label}\n"
    assert label == "unfamiliar"
