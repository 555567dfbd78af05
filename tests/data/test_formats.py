"""The standard formats, each written by its own library where one writes it."""

import json
import tarfile
import zipfile
from pathlib import Path

import h5py
import matio
import numpy as np
import openpyxl
import pandas as pd
import pytest
import pyuff
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

import gearzoo
from gearzoo import UserError
from gearzoo.data.opening import read_signal
from tests.support import vibration

VALUES = vibration(400)
TIME = np.arange(400) / 8000
RPM = np.linspace(600, 900, 400)
FRAME = pd.DataFrame({"rpm": RPM, "x": VALUES[:, 0], "y": VALUES[:, 1]})


def write_lvm(path):
    head = "LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t,\nX_Columns\tNo\n"
    segment = "\t\nChannels\t2\t\t\nDelta_X\t0,000125\t0,000125\t\nX_Value\tx\ty\tComment\n"
    halves = (
        "".join(f"\t{x}\t{y}\n" for x, y in half).replace(".", ",") for half in np.split(VALUES, 2)
    )
    Path(path).write_text(head + "".join(segment + half for half in halves))
    Path(f"{path}.pkl").write_bytes(b"cbuiltins\nopen\n(Vran\nVw\ntR.")


def write_tdms(path):
    with TdmsWriter(path) as writer:
        writer.write_segment(
            [
                ChannelObject("run", n, c.to_numpy(), {"wf_increment": 1 / 8000})
                for n, c in FRAME.items()
            ]
        )


def write_uff(path):
    fixed = {
        "type": 58,
        "func_type": 1,
        "rsp_dir": 1,
        "ref_dir": 0,
        "ref_node": 0,
        "x": TIME,
        "abscissa_spacing": 1,
    }
    kinds = {
        "abscissa_spec_data_type": 17,
        "ordinate_spec_data_type": 12,
        "orddenom_spec_data_type": 0,
    }
    pyuff.UFF(path).write_sets(
        [fixed | kinds | {"rsp_node": n + 1, "data": VALUES[:, n]} for n in range(2)], "add"
    )


def write_xlsx(path):
    book = openpyxl.Workbook()
    book.active.append(["Recorded on rig 4"])
    sheet = book.create_sheet("signals")
    for row in [
        ["Fs", 8000],
        [],
        [None, "x", "y"],
        *([None, *row] for row in VALUES),
        ["Mean", 0.1, 0.2],
    ]:
        sheet.append(row)
    book.save(path)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["vibration/data"], file["tach/data"] = VALUES, VALUES[:50, 0]
        file["vibration/data"].attrs["sampling_rate"], file["tach"].attrs["fs"] = "8 kHz", 1000


def write_table(path):
    timed = FRAME.set_index(pd.to_timedelta(TIME, "s").rename("Time"))
    matio.save_to_mat(path, {"run": timed, "note": np.array([["rig 4"]], "T")}, version="v7.3")


WRITERS = {
    "a.lvm": write_lvm,
    "a.tdms": write_tdms,
    "a.uff": write_uff,
    "a.xlsx": write_xlsx,
    "a.h5": write_hdf5,
    "table.mat": write_table,
    "clock.mat": lambda path: savemat(path, {"signal": VALUES, "t": TIME, "speed": RPM}),
    "two.mat": lambda path: savemat(
        path, {"tach": {"data": RPM[:99], "fs": 1000}, "vib": {"data": VALUES, "fs": 8000}}
    ),
    "a.npz": lambda path: np.savez(path, signal=VALUES, fs=8000, notes={"rig": 4}),
    "a.parquet": lambda path: FRAME.set_index(pd.to_datetime(TIME, unit="s", utc=True)).to_parquet(
        path
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_sensors_and_the_rate_or_says_that_it_is_cut_off(name):
    WRITERS[name](name)
    signal = read_signal(Path(name))
    np.testing.assert_allclose(signal.samples(), VALUES, atol=1e-6)
    assert signal.sample_rate == pytest.approx(8000)
    assert not Path("ran").exists()
    if name != "a.lvm":
        Path(name).write_bytes(Path(name).read_bytes()[:-700])
        assert "truncated" in gearzoo.inspect(name)[0]["error"]


@pytest.mark.filterwarnings("ignore")
def test_files_with_no_signal_of_their_own_are_refused():
    matio.save_to_mat("words.mat", {"words": np.array([["a" * 99] * 40], "T")}, version="v7.3")
    np.arange(99.0).tofile("private")
    with h5py.File("outside.h5", "w") as file:
        file.create_dataset("x", (99,), "f8", external=[("private", 0, 792)])
    for name, cause in (("words.mat", "no signal"), ("outside.h5", "another file")):
        with pytest.raises(UserError, match=cause):
            read_signal(Path(name))


def test_a_rate_is_never_taken_from_beside_another_signal():
    savemat("a.mat", {"other": {"data": VALUES[:99, 0], "fs": 1000}, "vib": {"data": VALUES}})
    assert read_signal(Path("a.mat"), "vib").sample_rate is None


def test_text_under_other_names_and_beside_its_metadata():
    np.savetxt("2003.10.22.12.06.24", VALUES, delimiter="\t")
    np.savetxt("export.xls", VALUES, delimiter="\t")
    with zipfile.ZipFile("phone.zip", "w") as archive:
        archive.write("export.xls", "Raw Data.csv")
        archive.writestr("meta/device.csv", "model,phone")
    rows = gearzoo.inspect(["2003.10.22.12.06.24", "export.xls", "phone.zip"])
    assert [(row["channels"], row["samples"]) for row in rows] == [([0, 1], 400)] * 3


def test_the_shared_inputs_are_read_as_expected(samples, tmp_path):
    with tarfile.open(samples / "inputs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for name, expected in json.loads(Path("inputs/expected.json").read_text()).items():
        (row,) = gearzoo.inspect(
            f"inputs/files/{name}", {"data.variable": expected.get("variable")}
        )
        if "error" in row or "refused" in expected:
            assert "error" in row
            assert {"refused", "or_refused"} & set(expected), row
            continue
        assert (len(row["channels"]), row["samples"]) == (
            expected["channels"],
            expected["samples"],
        ), name
        assert row["channels"] == expected.get("names", row["channels"])
        rate = None if expected.get("rate_optional") else expected["sample_rate"]
        assert row["sample_rate"] == (rate and pytest.approx(rate, 0.005)), name
