"""Nothing but the vibration tells the classes apart, and nothing that trained is tested."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat, wavfile
from scipy.signal import lfilter, resample_poly, welch

import gearzoo
from gearzoo import Recording, UserError, create_data
from gearzoo.data.selection import FileSettings
from gearzoo.data.streaming import batches_of
from tests.support import class_folders, invoke, table_of, vibration

QUIET = [
    "data=recordings",
    "model=svm",
    "model.bands=32",
    "repeats=1",
    "jobs=0",
    "wandb.mode=disabled",
]


def noise(samples, seed, channels=1):
    return lfilter(
        [1], [1, -0.8], np.random.default_rng(seed).normal(size=(samples, channels)), axis=0
    )


def sides(data):
    return [set(windows.recording.tolist()) for windows in data.windows.values()]


def test_one_process_at_two_rates_scores_at_chance():
    for number in range(16):
        fast = noise(2**15, number).astype("f4")
        rate, values = (25_600, fast) if number % 2 else (12_800, resample_poly(fast, 1, 2))
        Path("data", str(rate)).mkdir(parents=True, exist_ok=True)
        wavfile.write(f"data/{rate}/{number}.wav", rate, values)
    corpus = create_data("recordings", root="data").corpus
    slow, fast = (welch(half[:, 0], nperseg=32)[1] for half in np.split(corpus.samples, 2))
    assert np.abs(10 * np.log10(slow / fast)).max() < 1
    result = invoke(
        "train", *QUIET, "data.root=data", "data.window=512", "data.stride=256", "output=out"
    )
    assert "no better than chance" in result.stdout
    assert "every recording is cut at 5120 Hz" in result.stderr
    assert not any(row["unfamiliar"] for row in gearzoo.predict("out", "data"))


def test_a_faster_file_keeps_the_top_of_a_models_band():
    rows = [Recording(noise(9000, n), str(n), sample_rate=8000) for n in range(2)]
    tone = Recording(np.sin(2 * np.pi * 3800 * np.arange(40_000) / 16_000), "", sample_rate=16_000)
    (batch,) = batches_of(tone, FileSettings(), table_of(rows).spec, None)
    assert batch.windows.std() == pytest.approx(0.5**0.5, 0.01)


def test_copies_in_other_formats_stay_on_one_side_and_it_is_said():
    for number in range(10):
        stem, values = Path("data", "ab"[number % 2], str(number)), 0.05 * noise(3000, number, 2)
        stem.parent.mkdir(parents=True, exist_ok=True)
        savemat(f"{stem}.mat", {"x": values})
        np.savetxt(f"{stem}.csv", 9.81 * values[:, ::-1] + 1, "%.3f", ",")
        np.save(f"{stem}.npy", (values * 30_000).astype("i2"))
    data = create_data("recordings", root="data", window=256)
    train, val, test = ({data.table[r].path.stem for r in side} for side in sides(data))
    assert (len(test), len(train | val | test), len(train) + len(val) + len(test)) == (2, 10, 10)
    assert (
        "30 recordings are copies"
        in invoke("train", *QUIET, "data.root=data", "data.window=256").stderr
    )


@given(st.integers(0, 99), st.integers(300, 1400), st.integers(1, 3))
def test_overlapping_pieces_share_no_sample_across_the_split(seed, hop, originals):
    rows, origins = [], []
    for number in range(2 * originals):
        whole = noise(2000 + 9 * hop, 100 * seed + number)
        for start in np.random.default_rng(seed).permutation(10) * hop:
            rows.append(Recording(whole[start : start + 2000].round(3), "ab"[number % 2]))
            origins.append(number * 10**6 + start)
    data = table_of(rows, window=256, split_seed=seed)
    used = [
        {
            origins[r] + s + n
            for r, s, slack in zip(w.recording, w.start, w.slack * (split == "train"))
            for n in (0, 255 + slack)
        }
        for split, w in data.windows.items()
    ]
    order = sorted((sample, side) for side, samples in enumerate(used) for sample in samples)
    assert len(data.inseparable) == 2 * originals
    assert len(set().union(*used)) == sum(map(len, used))
    assert sum(a[1] != b[1] for a, b in pairwise(order)) < 3 * 2 * originals


@pytest.mark.parametrize("level", [1e-3, 0.03, 1])
def test_recordings_of_the_same_tones_and_knocks_are_no_copies(level):
    time = np.arange(20_000)
    steady = np.sin(0.1 * np.pi * time) + 5 * np.exp(-(time % 500) / 30) * np.sin(time % 500)
    rows = [Recording(steady + level * noise(20_000, n)[:, 0], "ab"[n % 2]) for n in range(12)]
    assert not table_of(rows).corpus.overlaps


def test_shared_samples_under_two_labels_or_marked_for_both_sides_are_refused():
    a, b = noise(5000, 0), noise(5000, 1)
    with pytest.raises(UserError, match="identical signals under two labels"):
        table_of([Recording(a, "a"), Recording(a.round(2), "b")], window=256).describe()
    marked = [
        Recording(a, "a", split="train"),
        Recording(a[2000:], "a", split="test"),
        Recording(b, "b"),
    ]
    with pytest.raises(UserError, match=r"recording 1 \(a\) \(test\) .* both sides"):
        table_of(marked, window=256).describe()


def test_a_manifests_group_stays_on_one_side(tmp_path):
    class_folders(tmp_path, {"a": 6, "b": 6})
    rows = [f"{c}/{n}.npy,{c},{'Pp'[n % 2]}art {c}{n // 2},{n % 2}" for c in "ab" for n in range(6)]
    Path("list.csv").write_text("\n".join(["file,label,Group,load", *rows]))
    train, val, test = sides(create_data("recordings", root="list.csv", window=256))
    assert len(test) == 4
    assert {r // 2 for r in test}.isdisjoint(r // 2 for r in train | val)
    with pytest.raises(UserError, match="are of one group"):
        create_data(
            "recordings", root="list.csv", window=256, protocol="load", holdout="1"
        ).describe()


def test_evaluate_knows_training_data_in_other_columns_formats_and_pieces(tmp_path):
    class_folders(tmp_path / "data", {"a": 5, "b": 5})
    summary = gearzoo.train(None, [*QUIET, "data.root=data", "data.window=250", "output=out"])
    unseen = summary["data"]["windows"]["test"]
    assert gearzoo.evaluate("out", ["data.channels=[1,0]"])["windows"] == unseen
    for path in Path("data").rglob("*.npy"):
        Path("copy", path.parent.name).mkdir(parents=True, exist_ok=True)
        np.savetxt(f"copy/{path.parent.name}/{path.stem}.csv", np.load(path)[1000:], "%.3f", ",")
    assert gearzoo.evaluate("out", ["data.root=copy"])["windows"] == unseen * 3 // 4
    np.save("copy/a/new.npy", vibration(tone=0.03, seed=77))
    assert gearzoo.evaluate("out", ["data.root=copy"])["windows"] == unseen * 3 // 4 + 16


def test_a_speed_column_cannot_give_the_class_away():
    for number in range(12):
        rpm = (
            np.linspace(600, 900, 4000)
            if number % 2
            else 1800 + 20 * noise(4000, 50 + number)[:, 0]
        )
        Path("data", "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        columns = np.c_[rpm, noise(4000, number), 30 + number + 0 * rpm]
        np.savetxt(
            f"data/{'ab'[number % 2]}/{number}.csv",
            columns,
            "%.4f",
            ",",
            header="rpm,x,Temp",
            comments="",
        )
    result = invoke("train", *QUIET, "data.root=data", "data.window=128")
    assert "Sensors: x. Set aside: rpm (shaft speed" in result.stderr
    assert "no rate is known" in result.stderr
    assert "no better than chance" in result.stdout
    assert create_data("recordings", root="data", channels=["x", "rpm"]).spec.channels == 2
    with pytest.raises(UserError, match=r"channel 0 is 'rpm'.*data.channels=\[x\]"):
        create_data("recordings", root="data", channels=[0]).describe()
