"""Figures by recording, and over folds."""

import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gearzoo as api
from gearzoo.core.statistics import exact_interval, weighted_interval
from tests.support import QUICK, class_folders, invoke, read, vibration

SVM = ["model=svm", "model.bands=16", "jobs=0", "wandb.mode=disabled"]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_the_files_that_went_wrong_are_named_and_counted_as_predict_would(tmp_path):
    class_folders(tmp_path, {"OK": 6, "worn": 6})
    np.save("worn/5.npy", vibration(tone=0.03, seed=77))
    np.save("OK/5.npy", 50 * vibration(tone=0.03, seed=78))
    rows = [
        f"{c}/{n}.npy,{c},{('train', 'test')[n > 1]},Mill {'AB'[n % 2]}"
        for c in ("OK", "worn")
        for n in range(6)
    ]
    Path("list.csv").write_text("\n".join(["file,label,split,machine", *rows]))
    data = ["data=recordings", "data.root=list.csv", "data.window=256", "data.healthy=ok"]
    result = invoke("train", *SVM, *data, "repeats=2", "output=out")
    metrics, files = read("out/summary.json")["metrics"], rows_of("out/files.csv")
    figures = [
        metrics[f"test/{name}"]["mean"]
        for name in ("file_accuracy", "false_alarms", "missed_faults")
    ]
    assert figures == [6 / 8, 1 / 4, 1 / 4]
    assert metrics["test/file_accuracy"]["ci95_recordings"] == pytest.approx(
        stats.binomtest(6, 8).proportion_ci()
    )
    assert (
        metrics["test/accuracy"]["ci95_recordings"][0] < 0.6 < metrics["test/accuracy"]["ci95"][0]
    )
    for row, said in zip(files, api.predict("out", [row["file"] for row in files]), strict=True):
        assert (row["diagnosis"], float(row["confidence"])) == (
            said["label"],
            pytest.approx(said["confidence"], abs=1e-4),
        )
    wrong = [(r["file"], r["diagnosis"], r["machine"]) for r in files if r["seeds_right"] != "2"]
    assert wrong == [("OK/5.npy", "unfamiliar", "Mill B"), ("worn/5.npy", "OK", "Mill B")]
    assert "worn/5.npy" in result.stdout
    assert "chance" not in result.stdout
    assert "<td>worn/5.npy</td>" in api.report("out", ["wandb.mode=disabled"]).read_text()
    assert list(read("out/seed-0/result.json")["accuracy_by"]["machine"]) == ["Mill A", "Mill B"]


@pytest.mark.parametrize(
    ("protocol", "holdouts"), [("speed", ["30", "40"]), ("kfold", ["0", "1", "2"])]
)
def test_a_protocol_without_a_holdout_runs_every_fold(protocol, holdouts):
    arguments = [
        "train",
        *QUICK,
        *SVM,
        "data.stride=1024",
        f"data.protocol={protocol}",
        "data.folds=3",
        "repeats=1",
    ]
    result = invoke(*arguments, "output=out")
    summary = read("out/summary.json")
    assert [fold["data"]["holdout"] for fold in summary["folds"]] == holdouts
    scores = [
        100 * read(f"out/fold-{h}/summary.json")["metrics"]["test/balanced_accuracy"]["mean"]
        for h in holdouts
    ]
    assert (
        f"mean {np.mean(scores):.2f} %, worst {min(scores):.2f} %" in result.stdout.splitlines()[-1]
    )
    files = [row["file"] for row in rows_of("out/files.csv")]
    assert len(files) == len(set(files)) == 24
    assert invoke(*arguments, "output=out").stderr.count("keeping 1 finished") == len(holdouts)


@given(st.lists(st.integers(0, 100), min_size=2, max_size=20, unique=True))
def test_the_intervals_over_recordings_are_the_textbooks(percents):
    values = np.array(percents) / 100
    expected = np.clip(
        stats.t.interval(0.95, len(values) - 1, values.mean(), stats.sem(values)), 0, 1
    )
    assert weighted_interval(values, np.full(len(values), 1 / len(values))) == pytest.approx(
        expected
    )
    assert exact_interval(values[0], 100) == pytest.approx(
        stats.binomtest(percents[0], 100).proportion_ci(), abs=1e-9
    )
