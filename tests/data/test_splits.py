from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import gearzoo
from gearzoo.data.augment import Augmentation
from gearzoo.data.loader import WindowLoader
from gearzoo.data.sets.phm2009 import PHM2009
from tests.support import table_of


def numbered(lengths_by_class, **fields):
    """Recordings in which every sample has a value of its own, so that batches can be traced."""
    rows, start = [], 1
    for label, lengths in enumerate(lengths_by_class):
        for index, length in enumerate(lengths):
            values = np.arange(start, start + length) * (-1.0) ** np.arange(length)
            extra = {name: make(index) for name, make in fields.items()}
            rows.append(gearzoo.Recording(values, f"class {label}", **extra))
            start += length
    return rows


def samples_in(loader, epochs=1):
    return {v for _ in range(epochs) for x, _ in loader for v in x.abs().flatten().tolist()}


def loaders(data):
    return samples_in(data.train_dataloader(), 3), *map(
        samples_in, (data.val_dataloader(), data.test_dataloader())
    )


def lengths(least):
    return st.lists(
        st.lists(st.integers(200, 900), min_size=least, max_size=7), min_size=2, max_size=3
    )


@given(lengths(1), st.integers(8, 64), st.integers(0, 9), st.none() | st.integers(1, 200))
def test_no_sample_is_in_two_splits(lengths, window, seed, stride):
    data = table_of(numbered(lengths), window=window, split_seed=seed, stride=stride)
    train, val, test = loaders(data)
    assert len(train | val | test) == len(train) + len(val) + len(test)
    for split in ("train", "val", "test"):
        assert set(data.labels(data.windows[split])) == set(range(len(lengths)))


@given(lengths(3), st.integers(8, 150), st.sampled_from([30, 40, 50]))
def test_a_held_out_condition_is_all_of_the_test_and_nothing_else(lengths, window, holdout):
    rows = numbered(lengths, conditions=lambda index: {"speed": 30 + 10 * (index % 3)})
    data = table_of(rows, window=window, protocol="speed", holdout=f"{holdout}.0")
    train, val, test = loaders(data)
    held = {v for row in rows if row.conditions["speed"] == holdout for v in np.abs(row.signal)}
    assert test <= held
    assert len(train | val | held) == len(train) + len(val) + len(held)


@given(st.integers(8, 700), st.sampled_from(["recording", "paper"]), st.integers(0, 9))
def test_phm_protocols_never_test_on_a_sample_that_was_seen(window, protocol, seed):
    rows = numbered([[5000, 3000]] * 2, split=lambda index: ("train", "test")[index])
    options = {"window": window, "protocol": protocol, "split_seed": seed, "channels": None}
    train, val, test = loaders(table_of(rows, PHM2009, stride=100, **options))
    assert test
    assert not test & (train | val)


@given(st.integers(0, 99), st.sampled_from(["subcnn", "fnn", "gearnet"]))
def test_scaling_and_clustering_see_training_data_only(seed, name):
    rng = np.random.default_rng(seed)
    rows = [
        gearzoo.Recording(rng.normal(rng.normal(), 1, 9000), label, split=split)
        for label in "abc"
        for split in ("train", "val", "test")
    ]
    changed = [r if r.split == "train" else replace(r, signal=9 * r.signal + 50) for r in rows]
    fitted = []
    for table in (rows, changed):
        data = table_of(table, stride=1024)
        torch.manual_seed(0)
        model = gearzoo.create_model(name, data.spec)
        model.fit_layers(data.fitting_loader())
        fitted.append(dict(model.named_buffers()))
    torch.testing.assert_close(*fitted, rtol=0, atol=0)


@given(lengths(4), st.integers(0, 9), st.booleans())
def test_a_group_stays_on_one_side_of_the_test(lengths, seed, across_classes):
    rows = numbered(lengths, group=lambda index: f"part {index // 2}")
    rows = rows if across_classes else [replace(r, group=r.group + r.label) for r in rows]
    data = table_of(rows, window=32, split_seed=seed)
    train, val, test = ({rows[r].group for r in w.recording} for w in data.windows.values())
    assert not test & (train | val)
    assert set(data.labels(data.windows["test"])) == set(range(len(lengths)))


@given(lengths(4), st.integers(2, 4), st.integers(0, 9), st.sampled_from([1, 2]))
def test_kfold_is_stratified_keeps_groups_and_tests_each_recording_once(lengths, folds, seed, size):
    rows = [
        replace(r, group=r.group + r.label)
        for r in numbered(lengths, group=lambda n: str(n // size))
    ]
    tested, options = [], {"window": 32, "protocol": "kfold", "folds": folds, "split_seed": seed}
    for fold in range(folds):
        data = table_of(rows, holdout=str(fold), **options)
        train, val, test = (set(w.recording.tolist()) for w in data.windows.values())
        assert not {rows[r].group for r in test} & {rows[r].group for r in train | val}
        tested.append(test)
    assert sorted(r for test in tested for r in test) == list(range(len(rows)))
    for label in data.spec.classes:
        counts = [len({rows[r].group for r in test if rows[r].label == label}) for test in tested]
        assert max(counts) - min(counts) <= size


@pytest.mark.parametrize(
    ("holdout", "expected"),
    [(("30", "50.0"), {30, 50}), ("35..45", {35, 40, 45}), ("45..", {45, 50}), ("30-35", {30, 35})],
)
def test_a_holdout_is_several_values_or_a_range(holdout, expected):
    rows = numbered([[400] * 5] * 2, conditions=lambda index: {"speed": 30 + 5 * index})
    data = table_of(rows, window=32, protocol="speed", holdout=holdout)
    train, val, test = (
        {rows[r].conditions["speed"] for r in w.recording} for w in data.windows.values()
    )
    assert (test, test & (train | val)) == (expected, set())


def test_rows_marked_test_or_val_never_train_under_a_condition():
    marks = ["train", "test", "val", "train", None]
    rows = numbered(
        [[400] * 5] * 2, split=marks.__getitem__, conditions=lambda n: {"rig": "AAABA"[n]}
    )
    data = table_of(rows, window=32, protocol="rig", holdout="b")
    sides = [{r % 5 for r in w.recording.tolist()} for w in data.windows.values()]
    assert sides == [{0, 4}, {2}, {3}]
    assert (
        data.describe()["split"] == "held-out rig B; 2 other recording(s) marked test are left out"
    )


def test_an_unannotated_default_counts():
    class Long(gearzoo.VibrationData):
        window = 4096

    assert (Long().window, Long(window=8).window) == (4096, 8)


def test_unequal_classes_are_drawn_equally_and_offsets_are_fresh():
    data = table_of(numbered([[9000], [900]]), window=32)
    loader = data.train_dataloader()
    assert torch.cat([y for _, y in loader]).float().mean() == pytest.approx(0.5, abs=0.02)
    starts = [{v for x, _ in loader for v in x[:, 0, 0].tolist()} for _ in range(2)]
    assert starts[0] != starts[1]


def test_only_training_batches_are_augmented():
    rows = numbered([[900]] * 2)
    data, raw = table_of(rows, window=32, noise=0.5, gain=1, flip=True), set(range(1, 1801))
    train, val, test = loaders(data)
    assert not train <= raw
    assert val | test | samples_in(data.fitting_loader()) <= raw


def test_gain_stays_in_its_range_and_spares_the_offset():
    windows = torch.randn(500, 1, 64) + 3
    changed = Augmentation(gain=1.0)(windows)
    ratio = changed.std(-1) / windows.std(-1)
    assert 0.5 <= ratio.min() < 0.6 < 1.8 < ratio.max() <= 2
    torch.testing.assert_close(changed.mean(-1), windows.mean(-1))


@given(st.integers(4, 60), st.integers(1, 9), st.integers(1, 4))
def test_ranks_share_out_each_window_once_in_equally_many_batches(count, batch, ranks):
    samples, starts = torch.arange(99.0)[:, None], torch.arange(count)
    shares = [list(WindowLoader(samples, 4, starts, starts, batch, r, ranks)) for r in range(ranks)]
    assert len({len(share) for share in shares}) == 1
    assert all(len(y) for share in shares for _, y in share)
    assert sorted(v for share in shares for _, y in share for v in y.tolist()) == list(range(count))
