"""Rates, and the roles of columns."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gearzoo
from gearzoo import DataSpec, Recording, UserError
from gearzoo.data.opening import read_signal
from gearzoo.data.readers.rates import stated_rate
from gearzoo.data.selection import Selection
from tests.support import invoke, vibration

X, Y = vibration(600).T
TIME = np.arange(600) / 12_800
NOISE = np.random.default_rng(1).normal(size=600)
PULSES = 5.0 * (np.arange(600) % 40 < 8) + 0.02 * NOISE


def written(header, *columns, above="", below=""):
    rows = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns))
    Path("a.csv").write_text(f"{above}{header}\n{rows}{below}")
    return "a.csv"


def inspected(*arguments, settings=(), **keywords):
    (row,) = gearzoo.inspect(written(*arguments, **keywords), settings)
    return row


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("Sample rate: 12 800 Hz", 12_800),
        ("Sampling Frequency [kHz];12,8", 12_800),
        ("Sample rate: 12,800 S/s", 12_800),
        ("# fs=25.6k, range=50g", 25_600),
        ("Sample rate,12800,12800,12800", 12_800),
        ("Sample rate,500,500", 500),
        ("Abtastrate\t51.200 Hz", 51_200),
        ("sample_rate_hz = 1.28e4", 12_800),
        ("Sample rate,2,MSa/s", 2e6),
        ("Sample interval: 50 µs", 20_000),
        ("dt,5e-05", 20_000),
        ("fs=12800 channels=2", 12_800),
        ("Range FS: 50 g", None),
        ("FS: 500 mV", None),
        ("Sample rate: 25.6", None),
        ("Sample rate: 400 per turn", None),
        ("Baud rate: 9600", None),
        ("Sample interval: 0.05", None),
        ("Sample rate: 400.000", None),
    ],
)
def test_a_setting_gives_its_rate_or_none(line, rate):
    found = stated_rate([line])
    assert (found and found.hertz) == (rate and pytest.approx(rate))


@pytest.mark.parametrize(
    ("title", "clock", "rate"),
    [
        ("Zeit [s]", TIME, 12_800),
        ("t_us", TIME * 1e6, 12_800),
        ("Elapsed Time (min)", TIME / 60, 12_800),
        ("timestamp", (TIME * 1e9).astype(int) + 1_700_000_000 * 10**9, 12_800),
        ("time", (TIME * 1000).round() / 1000, 12_800),
        ("time", TIME + 5 * (TIME > 0.01) + 9 * (TIME > 0.03), 12_800),
        ("when", np.datetime64("2024-01-31T23:59:59.99") + (TIME * 1e6).astype("m8[us]"), 12_800),
        ("Time (ticks)", TIME, None),
        ("time_days", TIME, None),
        ("time", TIME * 1000, None),
        ("position", TIME, None),
        ("sample", np.arange(600), None),
    ],
)
def test_a_clock_gives_its_rate_or_none(title, clock, rate):
    row = inspected(f"{title},x", clock, X)
    assert (row["channels"], row["sample_rate"]) == (["x"], rate and pytest.approx(rate, 0.005))


def test_statements_that_disagree_are_asked_about():
    clash = {"above": "Tacho sample rate: 1000\nSample rate: 25600\n"}
    assert "data.sample_rate=HZ" in inspected("time,x", TIME, X, **clash)["error"]
    assert (
        inspected("time,x", TIME, X, **clash, settings=["data.sample_rate=9"])["sample_rate"] == 9
    )
    assert inspected("x", X, **clash)["sample_rate"] == 25_600


@pytest.mark.parametrize(
    ("title", "values", "reason"),
    [
        ("RPM", np.linspace(600, 1800, 600), "shaft speed"),
        ("ShaftSpeed", 30 + NOISE, "shaft speed"),
        ("n [1/min]", 1800 + NOISE, "shaft speed"),
        ("Tacho", NOISE, "tachometer"),
        ("ch9", PULSES, "tachometer"),
        ("drive end temp", 40 + NOISE, "other"),
        ("T", 40 + NOISE, "other"),
        ("oil (°C)", 40 + NOISE, "other"),
        ("aux", np.arange(600) // 100 % 3, "other"),
        ("label", np.ones(600), "other"),
        ("Unnamed: 0", np.random.default_rng(0).permutation(600), "clock"),
        ("", np.random.default_rng(0).permutation(600), "clock"),
        ("High speed shaft", Y, None),
        ("DE_1797rpm", Y, None),
        ("speed (mm/s)", Y, None),
        ("load side", Y + 3, None),
        ("z", 9.81 + 0.01 * Y, None),
        ("Voltage", 12 + 0.01 * Y, None),
    ],
)
def test_only_sensors_are_read(title, values, reason):
    row = inspected(f"{title},x", values, X)
    assert row["channels"] == (["x"] if reason else [title, "x"])
    assert [aside["reason"].partition(":")[0] for aside in row["set_aside"]] == [reason] * bool(
        reason
    )


def test_unnamed_columns_show_their_role_by_their_values():
    np.save(
        "a.npy", np.c_[TIME, 1800 + NOISE, X, PULSES, Y + 9.81, np.linspace(9, 5, 600) + NOISE / 99]
    )
    (row,) = json.loads(invoke("inspect", "a.npy", "--json").stdout)
    assert (row["channels"], row["samples"], row["sample_rate"]) == ([1, 3], 600, 12_800)
    assert "tachometer: it holds regular pulses" in invoke("inspect", "a.npy").stdout


@given(st.permutations(["Input (g)", "OUTPUT", "rpm", "time"]))
def test_a_model_finds_its_channels_by_name_in_any_order_and_case(titles):
    columns = {"Input (g)": X, "OUTPUT": Y, "rpm": 1800 + NOISE, "time": TIME}
    path = written(",".join(titles), *(columns[title] for title in titles))
    for names in (("input", "output"), ()):
        spec = DataSpec(2, 8, ("a", "b"), column_names=names, layout=(True, True))
        found = Selection(model=spec).pick(read_signal(Path(path))).samples()
        expected = [X, Y] if names else [columns[t] for t in titles if t not in ("rpm", "time")]
        np.testing.assert_allclose(found.T, expected, rtol=1e-6)


def test_a_file_with_some_of_a_models_names_is_refused():
    selection = Selection(model=DataSpec(2, 8, ("a", "b"), column_names=("input", "output")))
    with pytest.raises(UserError, match=r"'input'.*data\.channels"):
        selection.pick(read_signal(Path(written("Output,other", X, Y))))


@pytest.mark.parametrize(
    ("header", "more"),
    [
        ("x,y", {"below": f"{X.sum()},{Y.sum()}\n"}),
        ("x,y", {"below": f"\n{X.mean()},{Y.mean()}\n{X.max()},{Y.max()}\n"}),
        ("x,y", {"below": "Total\nExported by the rig, version 2\n"}),
        ("101,102", {}),
        ("1,2", {}),
        ("x,y", {"above": "12800,600\n0.5,0.25\n"}),
    ],
)
def test_summaries_and_numeric_headers_are_no_samples(header, more):
    assert inspected(header, X, Y, **more)["samples"] == 600


def test_labelled_summaries_beside_a_text_column_are_no_samples():
    row = inspected("note,x\nMax,1.9", ["ok"] * 600, X, below="Mean,0.01\nStd,0.7\n")
    assert (row["channels"], row["samples"]) == (["x"], 600)


@pytest.mark.parametrize(
    ("axes", "key"), [(["x", "y"], "axis"), (["a", "b"], "which"), ([1, 2], "ch")]
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_row_per_axis_becomes_a_column_per_axis(axes, key, order):
    columns = [c.ravel(order) for c in (np.c_[TIME, TIME], np.tile(axes, (600, 1)), np.c_[X, Y])]
    signal = Selection().open(Recording(written(f"time,{key},value", *columns), ""))
    np.testing.assert_allclose(signal.samples().T, [X, Y], rtol=1e-6)
    assert signal.sample_rate == 12_800


@pytest.mark.parametrize(
    ("delimiter", "spell"),
    [
        (",", '"{:,.1f}"'.format),
        (",", '"{:,.0f}"'.format),
        (";", lambda v: f"{v:,.1f}".translate(str.maketrans(",.", ".,"))),
        (";", lambda v: f"{v:,.0f}".replace(",", ".")),
        (";", lambda v: f"{v:,.1f}".translate(str.maketrans(",.", "\N{NO-BREAK SPACE},"))),
    ],
)
def test_thousands_separators_are_no_decimals(delimiter, spell):
    values = (2000 * X).round()
    Path("a.csv").write_text("".join(f"{n}{delimiter}{spell(v)}\n" for n, v in enumerate(values)))
    np.testing.assert_array_equal(Selection().open(Recording("a.csv", "")).samples()[:, 0], values)


def test_a_spectrum_units_in_cells_and_an_ambiguous_comma_are_refused():
    assert "unit in the header" in inspected("x,y", X, [f"{y} g" for y in Y])["error"]
    assert "spectrum" in inspected("Frequency (Hz),x", np.arange(600), X)["error"]
    assert (
        "thousands"
        in inspected("n,x", range(600), [f'"9,{800 + n % 9}"' for n in range(600)])["error"]
    )
