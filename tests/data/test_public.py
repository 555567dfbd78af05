"""Through the real bearing-datasets package, with sets that are built offline."""

import hashlib
import json
import tarfile
from pathlib import Path

import bearing_datasets
import numpy as np
import pytest

import gearzoo
from tests.support import invoke, read, refusal

BUILDER = """
import numpy as np
from tests.support import knocks

AT = {"sensor_location": "test_bearing", "fs": 8000}
CHANNELS = {
    "amps": AT | {"quantity": "current", "unit": "A", "fs": 1000},
    "top": AT | {"quantity": "acceleration", "unit": "g"},
    "side": AT | {"quantity": "acceleration", "unit": "g"},
}
ORDERS = {"normal": 0, "inner": 5.4, "rolling_element": 4.7}

def recordings(raw):
    raw.mkdir(parents=True, exist_ok=True)
    parts = [(kind, part) for kind in ORDERS for part in range(1 if kind == "normal" else 3)]
    cases = [(*part, rpm) for part in parts for rpm in (900, 1500, 1800)]
    for seed, (kind, part, rpm) in enumerate(cases):
        top, side = (knocks(ORDERS[kind], rpm, seed=seed + n) for n in (0, 100))
        yield {
            "recording_id": f"{kind}{part}_{rpm}", "native_label": kind[0].upper(),
            "fault_type": kind, "fault_location": "none" if kind == "normal" else "test_bearing",
            "speed_rpm": float(rpm), "bearing_id": f"{kind}{part}",
            "bpfi": 5.4, "bpfo": 3.6, "bsf": 2.35, "ftf": 0.4,
            "signals": {"amps": top[:999], "top": top} | ({"side": side} if part != 2 else {}),
        }
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "builder.py").write_text(BUILDER)
    (folder / "files.lock.json").write_text("[]")
    (folder / "dataset.yaml").write_text(
        "{name: own, license: MIT, citation: Simulated, sources: []}"
    )
    bearing_datasets.build(folder, root=folder / "root")
    return str(folder / "root")


def own(root, **options):
    return gearzoo.create_data("public", dataset="own", root=root, **options)


def test_a_sets_table_becomes_ours_and_its_signals_stay_on_disk(root):
    data = own(root)
    assert (data.spec.classes, data.spec.healthy) == (
        ("inner", "normal", "rolling_element"),
        "normal",
    )
    assert (data.spec.column_names, data.spec.sample_rate) == (("top",), 8000)
    row = data.table[0]
    assert (row.rpm, row.group, row.conditions["speed_rpm"]) == (900, "inner0", "900")
    assert row.orders == {"inner": 5.4, "outer": 3.6, "rolling_element": 4.7, "cage": 0.4}
    assert isinstance(data.corpus.samples, np.memmap)
    expected = bearing_datasets.open("own", root).signal("inner0_900/top")
    np.testing.assert_allclose(data.corpus.samples[: len(expected), 0], expected, rtol=1e-6)
    train, _, test = ({data.table[r].group for r in w.recording} for w in data.windows.values())
    assert train & test == {None}
    assert "The same physical parts train and test in: normal." in data.remarks()


def test_rows_labels_and_channels_are_chosen_by_the_packages_columns(root):
    where = {"bearing_id": ["inner0", "normal0"], "speed_rpm": [900, 1800]}
    data = own(root, where=where, label="native_label")
    assert (len(data.table), data.spec.classes, data.spec.column_names) == (
        4,
        ("I", "N"),
        ("top", "side"),
    )
    assert own(root, where=where, channels=["amps"], window=64).spec.sample_rate == 1000
    common = ["train", "data=public", f"data.root={root}"]
    assert "Did you mean 'own'" in refusal(*common, "data.dataset=owm")
    assert "Did you mean 'speed_rpm'" in refusal(*common, "data.dataset=own", "data.where.speed=1")
    assert "data.download=true (download 1.6 GB" in refusal(*common, "data.dataset=seu")
    assert not Path(root, "seu").exists()


def test_ordernet_takes_a_sets_speeds_and_orders(root):
    held_out = [
        "data.protocol=speed_rpm",
        "data.holdout=900",
        "data.where.bearing_id=[inner0,normal0,rolling_element1]",
    ]
    settings = [
        "model=ordernet",
        "model.max_windows=48",
        "repeats=1",
        "jobs=0",
        "wandb.mode=disabled",
    ]
    invoke(
        "train",
        "data=public",
        "data.dataset=own",
        f"data.root={root}",
        *held_out,
        *settings,
        "output=out",
    )
    assert read("out/summary.json")["metrics"]["test/file_accuracy"]["mean"] == 1


def test_the_list_has_each_sets_size_licence_and_citation():
    (entry,) = json.loads(invoke("list", "data", "public", "--json").stdout)
    assert len(entry["sets"]) == len(bearing_datasets.list_datasets())
    assert all(row["licence"] and row["citation"] for row in entry["sets"])
    assert "mcc5_thu_gearbox" in invoke("list", "data").stdout


def test_uestc(samples):
    Path("root/_raw/sha256").mkdir(parents=True)
    with tarfile.open(samples / "uestc.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            content = archive.extractfile(member).read()
            Path("root/_raw/sha256", hashlib.sha256(content).hexdigest()).write_bytes(content)
    files = ["Data/[NI]_800/*_1.mat", "Data/[NI]_1400/*_1.mat"]
    bearing_datasets.build("uestc", root="root", files=files, as_name="few")
    data = ["data=public", "data.dataset=few", "data.root=root", "data.stride=2048"]
    summary = gearzoo.train(
        None, [*data, "model=svm", "repeats=1", "jobs=0", "wandb.mode=disabled"]
    )
    assert (summary["data"]["classes"], summary["data"]["sample_rate"]) == (
        ["inner", "normal"],
        20_000,
    )
    assert summary["tested_files"] == 2
