"""On simulated bearings, and on real ones where they are at hand."""

import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

import gearzoo
from tests.support import invoke, knocks, refusal, vibration

QUIET = [
    "data=recordings",
    "model=ordernet",
    "model.max_windows=96",
    "repeats=1",
    "jobs=0",
    "wandb.mode=disabled",
]
HOME, AWAY = {"inner": 5.42, "outer": 3.58}, {"inner": 7.13, "outer": 4.87}
AWAY_KEYS = ["data.rpm=700", *(f"data.orders.{name}={order}" for name, order in AWAY.items())]


def write_rig(folder, orders, speeds, labels=("healthy", "inner", "outer"), **machine):
    folder.mkdir(exist_ok=True)
    rows = ["file,label,sample_rate,rpm,order.inner,order.outer"]
    for seed, (label, rpm) in enumerate((label, rpm) for label in labels for rpm in speeds):
        # The stated speed is nominal.
        signal = knocks(orders.get(label), 0.98 * rpm, seed=seed + rpm, **machine)
        np.save(
            folder / f"{label}{rpm}.npy",
            signal + (label == "whine") * np.sin(np.arange(len(signal))),
        )
        rows.append(f"{label}{rpm}.npy,{label},8000,{rpm},{orders['inner']},{orders['outer']}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory, isolated):
    folder = write_rig(tmp_path_factory.mktemp("home"), HOME, [1500, 1600, 1700, 1800])
    gearzoo.train(None, [*QUIET, f"data.root={folder}", f"output={folder / 'run'}"])
    return folder / "run"


@pytest.fixture
def away(tmp_path):
    return write_rig(tmp_path / "away", AWAY, [700, 900], resonance=1100, level=100)


def test_another_bearing_speed_resonance_and_level_are_diagnosed_and_familiar(model, away):
    assert gearzoo.load_model(model).spec.window == 16_000
    metrics = gearzoo.evaluate(model, [f"data.root={away}"])["results"][0]["metrics"]
    assert (metrics["test/accuracy"], metrics["test/unfamiliar"]) == (1, 0)
    assert [row["label"] for row in gearzoo.predict(model, away)] == np.repeat(
        ["healthy", *AWAY], 2
    ).tolist()
    assert gearzoo.predict(model, away / "outer700.npy", AWAY_KEYS)[0]["label"] == "outer"


def test_missing_kinematics_are_named_by_their_keys(model, away):
    assert "data.rpm" in refusal("predict", model, away / "outer700.npy", *AWAY_KEYS[1:])
    assert "data.orders.outer" in refusal("predict", model, away / "outer700.npy", *AWAY_KEYS[:2])
    Path("away/manifest.csv").write_text("file,label\nouter700.npy,a\ninner700.npy,b")
    timed = ["train", *QUIET, "data.root=away", "data.sample_rate=8000"]
    assert "data.rpm" in refusal(*timed)
    assert "data.orders." in refusal(*timed, "data.rpm=700")
    assert "data.window" in refusal(*timed, *AWAY_KEYS, "data.window=2048")


def test_a_wrong_speed_a_dead_sensor_and_white_noise_are_unfamiliar(model, away):
    np.save("dead.npy", np.ones(20_000))
    np.save("white.npy", np.random.default_rng(0).normal(size=20_000))
    rows = gearzoo.predict(model, [away / "outer900.npy", "dead.npy", "white.npy"], AWAY_KEYS)
    assert [row["label"] for row in rows] == ["unfamiliar"] * 3


def test_a_class_with_no_order_is_learned_beside_the_others(tmp_path):
    write_rig(tmp_path, HOME, [1500, 1600, 1700, 1800, 1900], ("healthy", "inner", "whine"))
    summary = gearzoo.train(None, [*QUIET, "data.root=manifest.csv"])
    assert summary["metrics"]["test/accuracy"]["mean"] == 1


def test_onnx_takes_each_windows_speed_and_orders(model, away):
    import onnxruntime

    session = onnxruntime.InferenceSession(gearzoo.export(model, "model.onnx"))
    assert json.loads(session.get_modelmeta().custom_metadata_map["orders"]) == ["inner", "outer"]
    signals = [np.load(away / "inner700.npy"), knocks(HOME["outer"], 1500), np.zeros(16_000)]
    inputs = {
        "windows": np.array([signal[None, :16_000] for signal in signals], "f4"),
        "rpm": np.array([700, 1500, 900], "f4"),
        "orders": np.array([list(orders.values()) for orders in (AWAY, HOME, HOME)], "f4"),
    }
    probabilities, unfamiliar, _ = session.run(None, inputs)
    expected = gearzoo.load_model(model).probabilities(*map(torch.tensor, inputs.values()))
    np.testing.assert_allclose(probabilities[:2], expected[:2], atol=1e-3)
    assert (probabilities.argmax(1)[:2].tolist(), unfamiliar.tolist()) == (
        [1, 2],
        [False, False, True],
    )


def test_explain_ranks_the_orders_without_a_model_and_keeps_names_as_text(away):
    keys = [*AWAY_KEYS, "data.orders.<b>=2.2", "data.sample_rate=8000"]
    found = json.loads(invoke("explain", away / "outer700.npy", *keys, "--json").stdout)
    first, second, _ = found["orders"]
    assert (first["name"], first["found_at"]) == ("outer", pytest.approx(0.98 * 4.87, 0.005))
    assert first["evidence"] > 1.6 > second["evidence"]
    page = Path("outer700.explained.html").read_text()
    assert (page.count("<img"), "<b>" in page, "&lt;b&gt;" in page) == (2, False, True)
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    invoke("explain", away / "outer700.npy")
    assert "data.sample_rate" in Path("outer700.explained.html").read_text()


@pytest.mark.parametrize("name", ["svm", "wdcnn"])
def test_explain_finds_the_band_in_which_a_class_lies(name):
    for seed in range(8):
        Path("data", "ab"[seed % 2]).mkdir(parents=True, exist_ok=True)
        common = 3 * vibration(8000, 1, 0.04, seed)
        np.save(
            f"data/{'ab'[seed % 2]}/{seed}.npy",
            common + seed % 2 * np.sin(0.66 * np.pi * np.arange(8000))[:, None],
        )
    data = [
        "data=recordings",
        "data.root=data",
        "data.sample_rate=16000",
        "data.window=1024",
        "recipe.epochs=4",
    ]
    gearzoo.train(None, [*data, f"model={name}", *QUIET[3:], "output=out"])
    assert (
        "Diagnosis: b. Decided most by 5000 to 5500 Hz."
        in invoke("explain", "out", "data/b/1.npy").stdout
    )


def test_real_bearings_on_a_rig_never_seen(samples):
    with tarfile.open(samples / "bearings.tar.xz") as archive:
        archive.extractall(filter="data")
    summary = gearzoo.train(
        None, [*QUIET, "data.root=bearings", "data.protocol=rig", "data.holdout=mfpt"]
    )
    assert summary["metrics"]["test/file_accuracy"]["mean"] > 0.9
