"""Shaft speeds, fault orders and order tracking."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gearzoo
from gearzoo import Recording, UserError
from gearzoo.core.orders import orders_of_class
from gearzoo.data.order_tracking import by_angle
from gearzoo.data.sets.phm2009 import fault_orders
from gearzoo.data.shafts import Shaft
from tests.support import invoke, table_of

RATE = 8000
TIME = np.arange(3 * RATE) / RATE


def test_orders_follow_from_the_geometry():
    published = {"inner": 5.4152, "outer": 3.5848, "ball": 4.7135, "cage": 0.39828}
    assert gearzoo.bearing_orders(9, 0.3126, 1.537) == pytest.approx(published, rel=1e-4)
    train = gearzoo.gear_orders((16, 48), (24, 40))
    assert list(train.values()) == pytest.approx([1, 16, 1 / 3, 8, 0.2])
    phm = fault_orders("spur")
    assert [phm[n] for n in ("48T eccentric", "output keyway sheared", "mesh 2")] == pytest.approx(
        [1 / 3, 0.2, 16]
    )
    assert phm["idler ball"] == pytest.approx(phm["input ball"] / 3)


@pytest.mark.parametrize(
    ("label", "own"),
    [
        ("Inner", ["inner"]),
        ("OuterRace 7 mil", ["outer race"]),
        ("inner+outer", ["inner", "outer"]),
        ("winner", []),
    ],
)
def test_a_class_finds_its_orders_by_name(label, own):
    assert orders_of_class(label, (), ["inner", "outer", "outer race"]) == own


@pytest.mark.parametrize(
    ("header", "values", "options"),
    [
        ("rpm", 600 + 400 * TIME, {}),
        ("speed (Hz)", 10 + 400 / 60 * TIME, {}),
        ("tach", 5.0 * (3 * (10 * TIME + 10 / 3 * TIME**2) % 1 < 0.3), {"pulses_per_turn": 3}),
        (
            "ch2",
            np.sin(2 * np.pi * (10 * TIME + 10 / 3 * TIME**2)),
            {"pulses_per_turn": 1, "tachometer": 1, "channels": [0]},
        ),
    ],
)
def test_each_window_gets_its_own_speed_and_its_recordings_orders(header, values, options):
    rows = []
    for n in range(2):
        noise = np.random.default_rng(n).normal(size=len(TIME))
        np.savetxt(
            f"{n}.csv",
            np.c_[TIME, noise, values],
            delimiter=",",
            header=f"time,x,{header}",
            comments="",
        )
        rows.append(Recording(f"{n}.csv", str(n), orders={"Inner": 5 + n}))
    data = table_of(rows, window=2000, orders={"inner": 9, "outer": 3}, **options)
    data.serve(orders=["inner"])
    (batch,) = data.test_dataloader()
    middles = (data.windows["test"].start + 1000) / RATE
    np.testing.assert_allclose(batch.kinematics[0], 600 + 400 * middles, rtol=0.004)
    assert batch.kinematics[1].tolist() == [[5 + label, 3] for label in batch.labels.tolist()]


def test_what_is_missing_is_named_by_its_key():
    rows = [Recording(np.random.default_rng(n).normal(size=9000), str(n)) for n in range(2)]
    timed = [Recording(row.signal, row.label, sample_rate=RATE) for row in rows]
    for table, options, key in ((rows, {"rpm": 60}, "data.sample_rate"), (timed, {}, "data.rpm")):
        with pytest.raises(UserError, match=key):
            table_of(table, **options).serve(orders=[])
    with pytest.raises(UserError, match=r"data\.orders\.inner"):
        table_of(timed, rpm=60).serve(orders=["inner"])


@settings(max_examples=10)
@given(st.floats(8, 20), st.floats(-2, 12), st.sampled_from([64, 100.5, 700]))
def test_tracking_keeps_an_order_through_a_run_up_and_lets_nothing_alias(speed, rise, per_turn):
    def turns(time):
        return speed * time + rise * time**2 / 2

    knots = np.linspace(0, 3, 200)
    kept, folded = np.sin(2 * np.pi * 23 * turns(TIME)), np.sin(2 * np.pi * 57 * turns(TIME))
    signal = np.c_[kept + 3, folded].astype("f4")
    tracked = by_angle("", signal, RATE, Shaft(knots, turns(knots)), per_turn)[100:-100]
    angles = (100 + np.arange(len(tracked))) / per_turn
    np.testing.assert_allclose(tracked[:, 0], np.sin(2 * np.pi * 23 * angles) + 3, atol=0.02)
    assert tracked[:, 1].std() == pytest.approx(0.5**0.5 * (per_turn > 114), abs=0.005)


def test_tracking_carries_a_model_through_run_ups_and_predict_applies_it_too():
    data = [
        "data=simulated",
        "data.run_up=0.6",
        "data.seconds=1.5",
        "data.loads=[high]",
        "data.window=4096",
    ]
    model = ["model=svm", "data.stride=1024", "repeats=1", "jobs=0", "wandb.mode=disabled"]
    held_out = [*data, *model, "data.protocol=speed", "data.holdout=40"]
    plain, tracked = (
        gearzoo.train(None, [*held_out, f"data.turns={t}", f"output={t}"]) for t in ("null", 8)
    )
    scores = [run["metrics"]["test/accuracy"]["mean"] for run in (plain, tracked)]
    assert scores[0] + 0.1 < scores[1]
    evaluated = gearzoo.evaluate("8")
    assert evaluated["results"][0]["metrics"]["test/accuracy"] == scores[1]
    table = gearzoo.create_data(
        "simulated", run_up=0.6, seconds=1.5, speeds=[45], loads=["high"]
    ).table
    np.save("new.npy", next(row for row in table if row.label == "eccentric pinion").signal)
    (row,) = gearzoo.predict("8", "new.npy")
    assert (row["label"], row["windows"]) == ("eccentric pinion", 8)
    np.save("no_tachometer.npy", table[0].signal[:2])
    assert "data.rpm" in invoke("predict", "8", "no_tachometer.npy", status=2).stderr


def test_overlapping_pieces_stay_together_by_angle_too():
    wholes = [np.random.default_rng(n).normal(size=30_000) for n in range(2)]
    for label, whole in zip("ab", wholes):
        Path("data", label).mkdir(parents=True)
        for start in range(0, 24_001, 3000):
            np.save(f"data/{label}/{start}.npy", whole[start : start + 6000])
    data = gearzoo.create_data(
        "recordings", root="data", sample_rate=RATE, rpm=1234, turns=1, window=256
    )
    (stretch,) = data.inseparable[0].stretches
    assert stretch.length == pytest.approx(30_000 / RATE * 1234 / 60 * 256, abs=8)
