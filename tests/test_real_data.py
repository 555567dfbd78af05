"""On real recordings. These skip unless the variables in docs/development.md name them."""

import json
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch

import gearzoo as api
from gearzoo.data.opening import read_signal
from gearzoo.data.sets.phm2009 import PHM2009
from gearzoo.models.diana import diana
from tests.support import gearzoo, invoke, read, refusal, serving

ONCE = ["repeats=1", "output=out", "wandb.mode=disabled"]


def metric(name):
    return read("out/summary.json")["metrics"][name]["mean"]


def test_phm2009_from_training_to_diagnosis(phm2009, samples):
    paper = api.create_data("phm2009", root=str(phm2009), protocol="paper")
    assert paper.describe()["windows"] == {"train": 8000, "val": 1000, "test": 1000}
    gearzoo("train", "eca_cn_phm2009", f"data.root={phm2009}", "recipe.epochs=6", *ONCE)
    assert metric("test/accuracy") > 0.97
    assert metric("test/unfamiliar") <= 0.05
    original = samples / "phm2009-originals/helical 1_30hz_Low_1.zip"
    (row,) = json.loads(invoke("predict", "out/model.ckpt", original, "--json").stdout)
    assert row["label"] == "healthy"
    model, data = api.load_model("out"), api.create_data("phm2009", root=str(phm2009), channels=[0])
    real = torch.cat([windows for windows, _ in data.test_dataloader()])
    noise = torch.randn_like(real) * real.std(-1, keepdim=True)
    for strange in (noise, real * 0 + 0.03, real * 9.81, real / 9.81, real * 1000):
        assert (model.familiarity(strange) > 1).float().mean() >= 0.95


def test_the_shipped_checksums_accept_an_original_zip(samples, tmp_path):
    Path("remote").mkdir()
    Path("remote/spur 1").symlink_to(samples / "phm2009-originals")
    with serving(partial(SimpleHTTPRequestHandler, directory="remote")) as url:
        path = PHM2009(mirror=url)._download("spur 1_35hz_Low_2", tmp_path)
    assert [len(column.values) for column in read_signal(path).columns] == [266650] * 3
    assert [column.role for column in read_signal(path).columns] == [
        "sensor",
        "sensor",
        "tachometer",
    ]


def test_spectraquest_archive_as_it_is(samples):
    invoke(
        "train",
        "jobs=0",
        "data=recordings",
        f"data.root={samples / 'spectraquest.tar.xz'}",
        "recipe.epochs=3",
        *ONCE,
    )
    assert read("out/summary.json")["data"]["classes"] == ["BrokenTooth", "Healthy"]
    assert metric("test/balanced_accuracy") > 0.95


def test_cwru_files_by_manifest(samples):
    rows = [f"{path},{path.stem},12000" for path in sorted((samples / "cwru").glob("*.mat"))]
    Path("cwru.csv").write_text("\n".join(["file,label,sample_rate", *rows]))
    data = ["data=recordings", "data.root=cwru.csv", "recipe.epochs=3"]
    assert "X105_FE_time" in refusal("train", *data)
    assert (
        "cut by time" in invoke("train", *data, "data.variable=*_DE_time", "jobs=0", *ONCE).stderr
    )
    assert metric("test/accuracy") > 0.95
    assert api.predict("out", samples / "cwru/118.mat")[0]["label"] == "118"


def test_diana_agrees_with_r(samples):
    for case in read(samples / "diana-reference.json").values():
        for k, (boundaries, silhouette) in diana(case["values"], 9).items():
            expected = case["k"][str(k)]
            pairs = set(zip(np.searchsorted(boundaries, case["values"]), expected["labels"]))
            assert len(pairs) == k
            assert silhouette == pytest.approx(expected["silhouette"], abs=1e-7)
