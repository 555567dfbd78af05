"""Healthy data only, unseen faults, and fine-tuning."""

import csv
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gearzoo
from gearzoo.analysis.trend import in_order
from gearzoo.core.batch import Batch
from gearzoo.models.novelty import Novelty
from gearzoo.tasks.scoring import Scored
from tests.support import class_folders, invoke, read, refusal, vibration

HERE = ["repeats=1", "jobs=0", "wandb.mode=disabled"]
FILES = ["data=recordings", "data.root=data", *HERE]
AUTOENCODER = """
import gearzoo
from torch import nn

@gearzoo.register_model("autoencoder")
class Autoencoder(gearzoo.Detector):
    def __init__(self, spec, false_alarm_rate: float = 0.001):
        super().__init__(spec, false_alarm_rate=false_alarm_rate)
        self.net = nn.Sequential(nn.Linear(32, 2), nn.Linear(2, 32))

    def measure(self, windows):
        frames = self.scale(windows).unfold(-1, 32, 32)
        return (self.net(frames) - frames).square().mean((1, 2, 3))
"""


def test_one_healthy_class_is_enough_and_a_trend_shows_the_change():
    class_folders(Path("data"), {"as installed": 6}, samples=12_000)
    assert "model=anomaly" in refusal("train", *FILES)
    invoke("train", *FILES, "model=anomaly", "output=out")
    assert read("out/summary.json")["metrics"]["test/false_alarms"]["mean"] == 0
    Path("new").mkdir()
    for day, tone in ((9, 0.03), (10, 0.03), (11, 0.2)):
        np.save(f"new/pump {day}.npy", vibration(9000, tone=tone, seed=50 + day))
    printed = invoke("predict", "out", "new", "--csv", "--trend", "trend.png").stdout
    rows = {row["file"]: row for row in csv.DictReader(printed.splitlines())}
    assert [rows[f"new/pump {day}.npy"]["label"] for day in (9, 11)] == [
        "as installed",
        "anomalous",
    ]
    assert float(rows["new/pump 10.npy"]["score"]) < 1 < float(rows["new/pump 11.npy"]["score"])
    invoke("predict", "out", "new", "--trend", "trend.png")
    Path("photo.png").write_bytes(b"mine")
    assert "photo.png" in refusal("predict", "out", "new", "--trend", "photo.png")

    session = onnxruntime.InferenceSession(gearzoo.export("out", "out.onnx"))
    window = np.load("new/pump 11.npy")[:2048].T[None].astype("f4")
    first = gearzoo.predict("out", "new/pump 11.npy", per_window=True)[0]
    assert session.run(["score"], {"windows": window})[0][0] == pytest.approx(first["score"], 1e-3)


def test_files_are_ordered_by_the_time_in_their_names_then_by_number_then_by_age():
    assert in_order(["b 2004.02.12.10.52.39", "c 2004.02.12.10.32.39"])[0] == [1, 0]
    assert in_order(["run10.csv", "run9.csv"])[0] == [1, 0]
    for age, name in enumerate(("before", "after")):
        Path(name).touch()
        os.utime(name, (age * 1000, age * 1000))
    assert in_order(["after", "before"])[0] == [1, 0]


def test_faults_only_test_and_a_plugin_detector_runs_like_any_model():
    class_folders(Path("data"), {"healthy": 6, "worn": 2, "cracked": 1}, samples=8000)
    Path("own.py").write_text(AUTOENCODER)
    own = ["model=autoencoder", "plugins=[own.py]", "recipe.epochs=4", "recipe.lr=0.02"]
    for name, model in (("a", ["model=anomaly"]), ("b", own)):
        invoke("train", *FILES, *model, "data.window=1024", f"output=runs/{name}")
        metrics = read(f"runs/{name}/summary.json")["metrics"]
        assert (metrics["test/auroc"]["mean"], metrics["test/missed_faults"]["mean"]) == (1, 0)
    tested = list(csv.DictReader(Path("runs/a/files.csv").read_text().splitlines()))
    assert sorted(row["class"] for row in tested) == ["cracked", "healthy", "worn", "worn"]
    assert [row["auroc"] for row in gearzoo.compare("runs")] == [1, 1]
    assert gearzoo.report("runs/a").exists()
    assert gearzoo.evaluate("runs/a")["results"][0]["metrics"]["test/auroc"] == 1
    assert "FAIL" not in invoke("check-model", "autoencoder", *own[1:]).stdout
    Path("data/healthy").rename("data/fine")
    assert "data.healthy" in refusal("train", *FILES, "model=anomaly")


def test_a_sweep_of_detectors_validates_on_the_faults_of_another_speed():
    Path("s.yaml").write_text(
        "{method: grid, metric: {name: val/auroc, goal: maximize},"
        " parameters: {model.smoothing: {values: [1, 4]}}}"
    )
    held_out = ["data=simulated", "data.seconds=0.5", "data.protocol=speed", "data.holdout=40"]
    outcome = gearzoo.sweep("s.yaml", [*held_out, "data.window=2048", "model=anomaly", *HERE])
    assert all(0 < trial["val/auroc"] <= 1 for trial in outcome["trials"])
    assert outcome["winner"]["tested_files"] == 24


@given(st.floats(-100, 100), st.floats(0.01, 10), st.sampled_from([0.2, 0.05, 0.01]))
def test_the_threshold_gives_the_false_alarm_rate_that_was_asked_for(mean, deviation, rate):
    spec = gearzoo.DataSpec(1, 256, ("healthy",))
    model = gearzoo.create_model("anomaly", spec, false_alarm_rate=rate)
    known, fresh = mean + deviation * torch.randn(
        2, 4000, generator=torch.Generator().manual_seed(0)
    )
    model.calibrate(Scored(model._scores(known), torch.zeros(4000).long(), known))
    assert float(model._scores(fresh).argmax(1).float().mean()) == pytest.approx(rate, rel=0.5)


def test_a_new_fault_is_unfamiliar_and_a_new_speed_is_not():
    def batch(fault, rpm, count=24):
        time = torch.arange(8192)
        windows = torch.randn(count, 2, 8192)
        windows[:, 1] += 1.5 * windows[:, 0].roll(fault, -1)  # Another path between the sensors.
        for harmonic in range(1, 60):
            windows += 0.5 * torch.sin(harmonic * rpm / 40_000 * time + 6 * torch.rand(count, 1, 1))
        return Batch(windows, torch.full((count,), fault), rpm=torch.full((count,), float(rpm)))

    torch.manual_seed(0)
    check = Novelty(2, 8192)
    check.fit([batch(fault, rpm) for fault in (0, 1, 2) for rpm in (1200, 1500, 1900)])
    check.admit([batch(0, 1200)])
    known, new_fault, new_speed = batch(1, 1500), batch(7, 1500), batch(1, 1710)
    assert check(known.windows, known.rpm).max() < 1 < check(new_fault.windows, known.rpm).min()
    check.limits[1] *= 2
    assert check(new_speed.windows, new_speed.rpm).max() < 1 < check(new_speed.windows).median()


def test_fine_tuning_matches_classes_by_name_and_remembers_what_the_parent_saw():
    class_folders(Path("old"), {"a": 3, "b": 3, "c": 3})
    class_folders(Path("data"), {"A": 3, "new": 3, "c": 3}, seed=7)
    small = ["model=wdcnn", "model.width=8", "data.window=1024", "data.stride=128"]
    invoke("train", *FILES, *small, "data.root=old", "recipe.epochs=2", "output=parent")
    tuning = ["train", *FILES, "init=parent", "data.stride=128", "recipe.epochs=1", "output=child"]
    assert "Did you mean 'net.head'" in refusal(*tuning, "freeze=[net.haed]")
    assert "Set model=wdcnn" in refusal(*tuning, "model=eca_cn")
    assert "another size" in refusal(*tuning, "model.width=4")
    assert "data.channels" in refusal(*tuning, "data.channels=[0]")
    invoke(*tuning, "freeze=[net.head]")
    parent, child = map(gearzoo.load_model, ("parent", "child"))
    assert child.spec.classes == ("A", "c", "new")
    assert torch.equal(child.net.head.weight[:2], parent.net.head.weight[[0, 2]])
    assert not torch.equal(child.net.head.weight[2], parent.net.head.weight[1])
    assert not torch.equal(child.scale.level, parent.scale.level)
    assert set(parent.provenance["seen"]) < set(child.provenance["seen"])
    invoke("train", *FILES, *small, "data.root=old", "recipe.epochs=1", "output=other")
    assert "init checkpoint has changed" in refusal(*tuning, "freeze=[net.head]", "init=other")


@pytest.mark.parametrize("name", ["eca_cn", "gearnet", "subcnn", "wt_mlcnn"])
def test_every_kind_of_head_is_inherited(name):
    from gearzoo.models.transfer import inherit

    parent, child = (
        gearzoo.create_model(name, gearzoo.DataSpec(1, 2048, tuple(classes))).eval()
        for classes in ("abc", "cab")
    )
    inherit(child, parent)
    windows = torch.randn(3, 1, 2048)
    torch.testing.assert_close(child(windows), parent(windows)[:, [2, 0, 1]])


def test_the_check_for_new_faults_reaches_predict_and_onnx():
    data = ["data=simulated", "data.seconds=2", "data.loads=[high]", "data.window=8192"]
    invoke("train", *data, *HERE, "model=svm", "model.bands=16", "data.stride=4096", "output=out")
    assert gearzoo.load_model("out").novelty.speeds.round(decimals=-2).tolist() == [
        1800,
        2400,
        3000,
    ]
    signal = gearzoo.create_data("simulated", seconds=0.5, speeds=[40]).table[0].signal[:2, :8192]
    signal = np.stack([signal[0], np.roll(signal[1], 5)])  # Only the phase is new.
    (row,) = gearzoo.predict("out", signal)
    assert row["label"] == "unfamiliar"
    assert row["nearest"] == max(row["probabilities"], key=row["probabilities"].get)
    assert gearzoo.predict("out", signal, ["data.rpm=2100"])[0]["score"] < row["score"]
    session = onnxruntime.InferenceSession(gearzoo.export("out", "out.onnx"))
    _, unfamiliar, score = session.run(None, {"windows": signal[None]})
    assert (unfamiliar[0], score[0]) == (True, pytest.approx(row["score"], rel=0.01))
