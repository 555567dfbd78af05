import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.io import wavfile
from scipy.signal import resample_poly

import gearzoo as api
from gearzoo.models.checkpoint import save_model
from gearzoo.training.contract import tiny_set
from tests.support import QUICK, class_folders, gearzoo, invoke, read, refusal


@pytest.fixture
def checkpoint(trained):
    return trained[0] / "model.ckpt"


@pytest.fixture
def broken_tooth():
    """A held-out simulated recording, with its tachometer: `(samples, 3)`."""
    table = api.create_data("simulated", seconds=0.5, speeds=[40], loads=["high"]).table
    return next(r for r in table if (r.label, r.split) == ("broken tooth", "test")).signal.T


def predictions(*arguments, status=0):
    return json.loads(invoke("predict", *arguments, "--json", status=status).stdout)


def test_the_checkpoint_alone_reads_any_format_and_rate(checkpoint, broken_tooth):
    np.save("a.npy", broken_tooth)
    np.savetxt(
        "=b.csv", np.c_[np.arange(10_000) / 2e4, broken_tooth], delimiter=";", header="time;x;y;z"
    )
    fast = resample_poly(broken_tooth, 12, 5)
    wavfile.write("c.wav", 48_000, fast)
    np.save("fast.npy", fast)
    rows = predictions(checkpoint, "a.npy", "=b.csv", "c.wav")
    rows += predictions(checkpoint, "fast.npy", "data.sample_rate=48000")
    assert [(row["label"], row["windows"]) for row in rows] == [("broken tooth", 4)] * 4
    assert rows[0]["confidence"] == pytest.approx(rows[1]["confidence"])
    windows = list(
        csv.DictReader(
            invoke("predict", checkpoint, "=b.csv", "--windows", "--csv").stdout.splitlines()
        )
    )
    assert [(row["file"], row["start"]) for row in windows] == [
        ("'=b.csv", str(2048 * n)) for n in range(4)
    ]
    assert "broken tooth" in invoke("predict", checkpoint, "a.npy").stdout


def test_a_bad_file_does_not_lose_the_others(checkpoint, broken_tooth):
    np.save("good.npy", broken_tooth)
    np.save("narrow.npy", broken_tooth[:, 0])
    np.save("short.npy", broken_tooth[:99])
    rows = predictions(checkpoint, "narrow.npy", "good.npy", "short.npy", "absent.csv", status=2)
    assert rows.pop(1)["label"] == "broken tooth"
    for row, cause in zip(rows, ["channel 1 is missing", "shorter than", "no file"], strict=True):
        assert cause in row["error"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: np.random.default_rng(0).normal(0, x.std(0), x.shape),
        lambda x: x * [1, 0, 1],
        lambda x: x * 9.81,
        lambda x: x * 1e30,
    ],
    ids=["noise", "dead sensor", "other units", "overflow"],
)
def test_strange_input_is_unfamiliar(checkpoint, broken_tooth, spoil):
    np.save("strange.npy", spoil(broken_tooth))
    (row,) = predictions(checkpoint, "strange.npy")
    assert (row["label"], row["confidence"], row["unfamiliar_share"]) == ("unfamiliar", 0, 1)


def test_the_multi_label_model_names_components(tmp_path):
    class_folders(tmp_path, {"fine": 3, "tooth": 3, "both": 3})
    faults = {"fine": "", "tooth": "tooth", "both": "tooth + shaft"}
    rows = [f"{label}/{n}.npy,{label},{parts}" for label, parts in faults.items() for n in range(3)]
    Path("manifest.csv").write_text("\n".join(["file,label,faults", *rows]))
    data = ["data=recordings", "data.root=.", "data.window=256", "recipe.epochs=4", "repeats=1"]
    result = invoke("train", "model=wt_mlcnn", *data, "jobs=0", "output=out", "wandb.mode=disabled")
    assert "component_f1/shaft" in result.stdout
    assert api.load_model("out").net.components.out_features == 2
    found = api.predict("out", ["both/0.npy", "fine/0.npy"])
    assert [(row["label"], row["components"]) for row in found] == [
        ("both", ["shaft", "tooth"]),
        ("fine", []),
    ]


def test_evaluate_scores_what_is_unseen_and_under_noise(trained, checkpoint):
    summary = read(trained[0] / "summary.json")
    clean, noisy = json.loads(invoke("evaluate", checkpoint, "snr=[-10]", "--json").stdout)[
        "results"
    ]
    tested = summary["metrics"]["test/accuracy"]["values"][summary["best_seed"]]
    assert noisy["metrics"]["test/accuracy"] < clean["metrics"]["test/accuracy"] == tested
    assert "48 windows of SIMULATED" in invoke("evaluate", checkpoint, "data.speeds=[35]").stdout


def test_evaluate_matches_classes_by_name(checkpoint, broken_tooth):
    Path("mine/broken tooth").mkdir(parents=True)
    np.save("mine/broken tooth/a.npy", broken_tooth)
    (result,) = api.evaluate(checkpoint, ["data=recordings", "data.root=mine"])["results"]
    assert result["metrics"]["test/recall/broken tooth"] == 1
    Path("mine/broken tooth").rename("mine/broken")
    assert "Did you mean 'broken tooth'" in refusal(
        "evaluate", checkpoint, "data=recordings", "data.root=mine"
    )


def test_foreign_checkpoints_get_a_plain_message_and_run_nothing(checkpoint):
    class Payload:
        def __reduce__(self):
            return Path("ran").touch, ()

    Path("cut.ckpt").write_bytes(checkpoint.read_bytes()[:9000])
    torch.save({"gearzoo": Payload()}, "hostile.ckpt")
    torch.save(torch.ones(3), "other.ckpt")
    for name in ("cut.ckpt", "hostile.ckpt", "other.ckpt"):
        assert "truncated, or is no gearzoo checkpoint" in refusal("predict", name, "a.npy")
    assert not Path("ran").exists()
    content = torch.load(checkpoint, weights_only=True)
    content["gearzoo"]["format"] += 1
    torch.save(content, "newer.ckpt")
    assert "Upgrade gearzoo" in refusal("predict", "newer.ckpt", "a.npy")


def test_a_plugins_checkpoint_names_its_plugin_and_never_imports_it(tiny, broken_tooth):
    gearzoo("train", *QUICK, *tiny, "repeats=1", "output=out")
    np.save("a.npy", broken_tooth)
    assert "tiny.py:Tiny" in refusal("predict", "out/model.ckpt", "a.npy")
    assert "a.npy" in gearzoo("predict", "out/model.ckpt", "a.npy", tiny[1]).stdout


@pytest.mark.parametrize("name", api.list_models())
def test_onnx_gives_the_same_probabilities_at_any_batch_size(name):
    import onnxruntime

    torch.manual_seed(0)
    spec = api.DataSpec(2, 3600, ("a", "b", "c"), 20_000)
    windows, labels = tiny_set(spec, 24)
    model = api.create_model(name, spec, **({"trees": 9} if name == "random_forest" else {}))
    model.fit_layers([(windows, labels)])
    model.temperature.copy_(model.eval()(windows).std().detach() / 2)
    save_model(model, Path("model.ckpt"))
    invoke("export", "model.ckpt", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    for batch in (windows, windows[:1]):
        inputs = {
            "windows": batch,
            "rpm": torch.full((len(batch),), 1500.0),
            "orders": torch.ones(len(batch), 0),
        }
        inputs = {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()}
        found, unfamiliar, _ = session.run(
            None, {name: value.numpy() for name, value in inputs.items()}
        )
        assert unfamiliar.tolist() == (model.strangeness(*inputs.values()) > 1).tolist()
        expected = model.probabilities(*inputs.values()).detach().numpy()
        np.testing.assert_allclose(found, expected, atol=1e-3)
        assert found.argmax(1).tolist() == expected.argmax(1).tolist()
    metadata = session.get_modelmeta().custom_metadata_map
    assert (json.loads(metadata["classes"]), float(metadata["sample_rate"])) == (
        ["a", "anomalous"] if name == "anomaly" else ["a", "b", "c"],
        20_000,
    )
    assert sorted(path.name for path in Path().iterdir()) == ["model.ckpt", "model.onnx"]
