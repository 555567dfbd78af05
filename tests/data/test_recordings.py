import os
import re
import shutil
import tarfile
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat, wavfile

from gearzoo import Recording, UserError, create_data
from gearzoo.data import folders
from tests.support import class_folders, gearzoo, invoke, read, refusal, table_of, vibration


def described(root, **options):
    return create_data("recordings", root=str(root), window=256, **options).describe()


def test_whole_recordings_are_held_out_and_a_lone_one_is_cut_by_time(tmp_path):
    root = class_folders(tmp_path / "data", {"健康": 5, "worn": 1})
    (root / "worn/.DS_Store").write_bytes(b"\0\1")
    (root / "worn/README.txt").write_text("1, 2, 3")
    (root / "worn/about.txt").write_text("Recorded on the old rig.\nThe pinion was new.")
    data = create_data("recordings", root=str(root), window=256)
    assert "cut by time for the classes with one recording (worn)" in data.describe()["split"]
    used = {split: set(windows.recording) for split, windows in data.windows.items()}
    assert used["train"] & used["test"] == {0}


def test_a_likely_recording_in_an_unknown_format_is_not_skipped(tmp_path):
    root = class_folders(tmp_path / "data", {"a": 3, "b": 3})
    (root / "b/4.flac").touch()
    with pytest.raises(UserError, match=r"4\.flac has no readable format"):
        described(root)


def test_an_archive_reads_like_its_folder_within_a_limit(tmp_path, monkeypatch):
    root = class_folders(tmp_path / "data", {"a": 3, "b": 3})
    for kind in ("zip", "xztar"):
        assert described(shutil.make_archive("set", kind, ".", "data")) == described(root)
    monkeypatch.setattr(folders, "MAX_ARCHIVE_BYTES", 1000)
    with pytest.raises(UserError, match="limit"):
        described(shutil.make_archive("set", "gztar", ".", "data"))


def test_an_archive_cannot_write_outside_its_folder():
    Path("x.csv").write_text("1\n2\n")
    with tarfile.open("set.tar", "w") as archive:
        archive.add("x.csv", "../escaped.csv")
    with pytest.raises(UserError, match="unsafe"):
        described("set.tar")


def test_train_and_test_folders_are_a_split_and_no_classes(tmp_path):
    class_folders(tmp_path / "data/train", {"a": 2, "b": 2})
    class_folders(tmp_path / "data/test", {"a": 1, "b": 1}, samples=2560, seed=50)
    found = described("data")
    assert (found["classes"], found["windows"]["test"]) == (["a", "b"], 20)


def test_a_manifest_gives_conditions_rates_and_faults(tmp_path):
    class_folders(tmp_path / "data", {"a": 3, "b": 3})
    rows = [
        f"{c}\\{n}.npy;{c};8 kHz;M{n};{'tooth + shaft' * (c == 'b')}"
        for c in "ab"
        for n in range(3)
    ]
    header = "\ufeffRig 4\nFile;Label;Sample rate;Machine;faults\n"
    Path("data/list.csv").write_text(header + "\n".join(rows) + "\n;;;\n")
    data = create_data(
        "recordings", root="data/list.csv", window=256, protocol="machine", holdout="M2"
    )
    assert set(data.windows["test"].recording) == {2, 5}
    assert (data.spec.sample_rate, data.spec.faults["b"]) == (8000, ("shaft", "tooth"))


def test_different_rates_are_resampled_to_the_lowest():
    for label, rate in (("a", 8000), ("b", 24000)):
        Path("data", label).mkdir(parents=True)
        wavfile.write(f"data/{label}/x.wav", rate, vibration(rate, 1, 500 / rate).astype("f4"))
    corpus = create_data("recordings", root="data").corpus
    assert (corpus.sample_rate, corpus.lengths) == (8000, [8000, 8000])
    assert np.abs(np.fft.rfft(corpus.samples[8000:, 0])).argmax() == 500


def test_channels_are_matched_by_name_across_files():
    values = [vibration(seed=seed) for seed in range(2)]
    for label, columns, names in (("a", values[0], "x,y"), ("b", values[1][:, ::-1], "y,x")):
        Path("data", label).mkdir(parents=True)
        np.savetxt(f"data/{label}/1.csv", columns, delimiter=",", header=names, comments="")
    samples = create_data("recordings", root="data", channels=["y"]).corpus.samples
    np.testing.assert_allclose(samples[:, 0], np.concatenate(values)[:, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.where(np.arange(4000)[:, None] == 77, np.nan, vibration()), r"odd\.npy: row 78 .* NaN"),
        (vibration() * [1, 0], r"odd\.npy: channel 1 is flat"),
        (vibration(100), r"odd\.npy has 100 samples"),
        (vibration(channels=3), r"odd\.npy has 3 sensor"),
        (vibration(tone=0.03, seed=0), "identical signals under two labels"),
    ],
)
def test_a_bad_recording_is_named_before_training(tmp_path, values, message):
    root = class_folders(tmp_path / "data", {"a": 3, "b": 1})
    np.save(root / "b/odd.npy", values)
    with pytest.raises(UserError, match=message):
        described(root)


def test_a_plugin_adds_a_dataset_by_its_table():
    guide = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    code = next(block for block in guide.split("```python\n") if "@gearzoo.register_data" in block)
    Path("rig.py").write_text(code.partition("```")[0])
    Path("rig").mkdir()
    for seed, name in enumerate(["healthy_900", "healthy_1200", "pitted_900", "pitted_1200"]):
        np.save(f"rig/{name}.npy", vibration(9000, tone=0.05 + 0.2 * (seed > 1), seed=seed))
    options = ["data.root=rig", "data.protocol=rpm", "data.holdout=900", "model=svm", "repeats=1"]
    gearzoo(
        "train", "data=my_rig", "plugins=[rig.py]", *options, "output=out", "wandb.mode=disabled"
    )
    assert read("out/summary.json")["metrics"]["test/accuracy"]["mean"] > 0.8


def test_spellings_of_a_label_are_one_class(tmp_path):
    names = [
        "Usé",
        unicodedata.normalize("NFD", "Usé"),
        "usé ",
        "broken_tooth",
        "Broken tooth",
        "tilt -1",
        "tilt 1",
    ]
    class_folders(tmp_path / "data", dict.fromkeys(names, 2) | {"Usé": 3})
    assert described("data")["classes"] == ["Usé", "broken_tooth", "tilt -1", "tilt 1"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: Path("data/c").mkdir(), "class folder .*c' has no readable recording"),
        (lambda: (Path("data/c").mkdir(), Path("data/c/1.json").touch()), "no readable recording"),
        (lambda: Path("data/b").rename("data/test"), "is a split, and 'a' beside it is not"),
        (
            lambda: (os.renames("data/a", "data/train/a"), Path("data/b").rename("data/test")),
            "has no class",
        ),
    ],
)
def test_no_class_vanishes_or_appears(tmp_path, spoil, message):
    class_folders(tmp_path / "data", {"a": 3, "b": 3})
    spoil()
    with pytest.raises(UserError, match=message):
        described("data")
    assert re.search(message, refusal("inspect", "data"))


def test_a_dataset_in_the_working_folder_trains_twice_and_is_inspected(tmp_path):
    class_folders(tmp_path, {"a": 3, "b": 3})
    Path("b/2.npy").rename("b/note_1.npy")
    arguments = [
        "data=recordings",
        "data.root=.",
        "data.window=256",
        "model=svm",
        "repeats=1",
        "jobs=0",
    ]
    invoke("train", *arguments, "wandb.mode=disabled")
    invoke("train", *arguments, "wandb.mode=disabled", "output=.")
    assert "keeping 1 finished" in invoke("train", *arguments, "wandb.mode=disabled").stderr
    assert re.search(r"a +3 *\n *b +3", invoke("inspect", ".").stdout)


def test_names_in_a_zip_are_not_garbled(tmp_path):
    class_folders(tmp_path / "data", {"QQ": 2, "b": 2})
    plain = Path(shutil.make_archive("plain", "zip", "data")).read_bytes()
    for name, letters in (("mac.zip", "é".encode()), ("old.zip", b"\x82\x82")):
        Path(name).write_bytes(plain.replace(b"QQ/", letters + b"/"))
    assert described("mac.zip")["classes"] == ["b", "é"]
    with pytest.raises(UserError, match="not UTF-8"):
        described("old.zip")


@pytest.mark.parametrize(
    ("title", "rate"),
    [("Fs (Hz)", "25600"), ("Sampling Frequency [kHz]", "25.6"), ("sr", "25 600")],
)
def test_a_manifests_rate_split_and_variable_are_no_conditions(title, rate):
    savemat("all.mat", {f"X{n}": vibration(channels=1, seed=n) for n in range(4)})
    rows = [f"all.mat,{'ab'[n // 2]},{rate},{('Train', 'TEST')[n % 2]},X{n}" for n in range(4)]
    Path("list.csv").write_text("\n".join([f"file,label,{title},set,variable", *rows]))
    data = create_data("recordings", root="list.csv", window=256)
    assert (data.spec.sample_rate, data.condition_values) == (25_600, {})
    assert set(data.windows["test"].recording) == {1, 3}


@pytest.mark.parametrize(("axis", "turn"), [("rows", np.asarray), ("columns", np.transpose)])
def test_an_array_of_segments_is_asked_about_and_no_window_crosses_two(axis, turn):
    for seed, label in enumerate("ab"):
        Path("data", label).mkdir(parents=True)
        np.save(f"data/{label}/all.npy", turn(vibration(300, 20, seed=seed).T))
    with pytest.raises(UserError, match=r"data\.segments=rows"):
        described("data")
    found = described("data", segments=axis)
    assert (found["channels"], found["windows"]["test"], found["windows"]["val"]) == ([0], 8, 6)


def test_a_table_from_pandas_keeps_its_names_and_its_gaps():
    def row(label, seed):
        signal = pd.DataFrame(vibration(seed=seed), columns=["torque [Nm]", "x"])
        return Recording(signal.assign(note="ok"), label, group=np.nan, rpm=np.float32("nan"))

    data = table_of(
        [row(label, n) for n, label in enumerate([*"aaabbb", None, np.nan])], window=256
    )
    assert (data.spec.classes, data.spec.column_names) == (("a", "b"), ("x",))
    assert len(data.inseparable) == 6
    assert set(data.unlabelled_windows.recording) == {6, 7}


@pytest.mark.parametrize("wrong", [{"sample_rate": "1000"}, {"rpm": -5}, {"split": "valid"}])
def test_a_recording_refuses_a_wrong_value_by_name(wrong):
    with pytest.raises(UserError, match=next(iter(wrong))):
        Recording("a.npy", "a", **wrong)


def test_a_table_of_other_things_than_recordings_is_refused():
    with pytest.raises(UserError, match="gave a tuple"):
        table_of([(vibration(), "a")]).describe()


def test_arrays_are_read_once_for_all_jobs_but_again_after_any_change():
    arrays = [vibration(seed=seed) for seed in range(2)]

    def corpus(rate=1000, **options):
        rows = [Recording(array, "ab"[n], sample_rate=rate) for n, array in enumerate(arrays)]
        return table_of(rows, **options).corpus

    first = corpus()
    assert corpus() is first
    assert corpus(channels=(1,)).samples.shape[1] == 1
    assert [corpus().sample_rate, corpus(2000).sample_rate] == [1000, 2000]
    arrays[1][-1, 0] += 1
    assert corpus(2000).samples[-1, 0] == pytest.approx(first.samples[-1, 0] + 1)


def test_a_damaged_cache_entry_is_rebuilt(tmp_path):
    root = class_folders(tmp_path / "data", {"a": 3, "b": 3})
    samples = create_data("recordings", root=str(root)).corpus.samples
    whole = samples.copy()
    with Path(samples.filename).open("r+b") as entry:
        entry.write(bytes(whole.nbytes // 2))
    np.testing.assert_array_equal(create_data("recordings", root=str(root)).corpus.samples, whole)
