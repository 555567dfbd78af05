"""Training with unlabelled recordings."""

from dataclasses import replace
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch

import gearzoo
from gearzoo.data.sets.simulated import Simulated
from gearzoo.methods.zoo.coral import _gap
from tests.support import class_folders, invoke, read, refusal, table_of, vibration

HERE = ["repeats=1", "jobs=0", "wandb.mode=disabled"]
SMALL = {"seconds": 0.3, "loads": ("high",), "window": 1024, "stride": 256}
ADAPTING = SMALL | {"protocol": "speed", "holdout": "40", "adapt": True}
OPTIONS = {"adabn": {"cautious": False}, "self_training": {"cautious": False, "steps": 5}}
OWN_METHOD = """
import gearzoo

@gearzoo.register_method("means")
class Means(gearzoo.Method):
    def __init__(self, weight: float = 1.0):
        self.weight = weight

    def loss(self, features, domains, progress):
        gap = features[0][domains == 0].mean(0) - features[0][domains == 1].mean(0)
        return self.weight * gap.square().mean()
"""


def fitted(data, method, name="wdcnn"):
    lightning.seed_everything(0, verbose=False)
    model = gearzoo.create_model(name, data.spec)
    callbacks = [gearzoo.create_method(method, **OPTIONS.get(method, {}))] if method else []
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_epochs=1, callbacks=callbacks, accelerator="cpu", **quiet).fit(
        model, data
    )
    return model.state_dict()


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


@pytest.mark.parametrize("method", ["adabn", "coral", "dann", "self_training"])
def test_hidden_labels_change_nothing_and_the_method_does(method):
    data = Simulated(**ADAPTING)
    rows, hidden = data.recordings(), [n for n, row in enumerate(data.table) if not row.label]
    assert set(data.unlabelled_windows.recording) == set(hidden)
    assert not set(hidden) & set(data.windows["test"].recording)
    for number, other in zip(hidden, np.roll(hidden, 1)):
        rows[number] = replace(rows[number], label=data.listed[other].label)
    options = {key: value for key, value in ADAPTING.items() if key not in ("seconds", "loads")}
    shuffled = table_of(rows, channels=(0, 1), **options)
    assert shuffled.spec.classes == data.spec.classes
    weights, plain = fitted(data, method), fitted(data, None)
    assert same(weights, fitted(shuffled, method))
    assert weights.keys() == plain.keys()
    assert not same(weights, plain)


@pytest.mark.parametrize(("method", "model"), [("coral", "eca_cn"), ("dann", "gearnet")])
def test_the_training_conditions_serve_where_nothing_is_unlabelled(method, model):
    data = Simulated(**SMALL)
    assert sorted(set(data.domains)) == [0, 1, 2]
    assert not same(fitted(data, method, model), fitted(data, None, model))


@pytest.mark.parametrize(
    ("protocol", "holdout", "count"), [("load", "high", 3), ("speed", "30", 2)]
)
def test_the_other_conditions_serve_only_where_one_value_of_the_held_out_kind_trains(
    protocol, holdout, count
):
    data = Simulated(seconds=0.3, window=1024, protocol=protocol, holdout=holdout)
    gearzoo.create_method("dann").check(gearzoo.create_model("wdcnn", data.spec), data)
    assert len(set(data.domains)) == count


def test_coral_is_the_distance_between_covariances():
    one, other = torch.randn(9, 4), 2 * torch.randn(7, 4) + 1
    means, covariances = one.mean(0) - other.mean(0), one.T.cov() - other.T.cov()
    torch.testing.assert_close(
        _gap(one, other), means.square().mean() + covariances.square().mean()
    )


def test_self_training_labels_whole_recordings_and_declines_a_pool_of_one_class():
    class_folders(Path("data"), {"healthy": 3, "worn": 3, "cracked": 3})
    for pool, tones in (("all", (0.035, 0.135, 0.235)), ("one", (0.035,) * 4)):
        Path(pool).mkdir()
        for number, tone in enumerate(tones):
            np.save(f"{pool}/{number}.npy", vibration(tone=tone, seed=900 + number))
    common = ["train", "data=recordings", "data.root=data", "data.window=512", "data.stride=64"]
    common += [*HERE, "recipe.epochs=4"]
    method = ["method=self_training", "method.steps=20"]
    assert "data.unlabelled=DIR" in refusal(*common, *method)
    assert "neural" in refusal(*common, *method, "model=svm", "data.unlabelled=all")
    assert "held-out condition" in refusal(*common, *method, "data.adapt=true")
    printed = invoke(*common, *method, "data.unlabelled=all", "output=a").stdout
    assert "model-labelled: 1 cracked, 1 healthy, 1 worn" in printed
    assert "not adapted" in invoke(*common, *method, "data.unlabelled=one", "output=b").stdout
    invoke(*common, "output=c")
    assert same(*(gearzoo.load_model(run).state_dict() for run in "bc"))
    Path("all").rename("healthy")
    Path("pool").mkdir()
    Path("healthy").rename("pool/healthy")
    assert "trained on all" in refusal("evaluate", "a", "data.root=pool")


def test_an_unlabelled_copy_of_a_test_recording_is_left_out():
    class_folders(Path("data"), {"a": 2, "b": 2})
    np.save("data/copy.npy", np.load("data/a/1.npy")[500:])
    np.save("data/new.npy", vibration(seed=77))
    rows = "a/0.npy,a,\na/1.npy,a,test\nb/0.npy,b,\nb/1.npy,b,test\ncopy.npy,,\nnew.npy,,\n"
    Path("data/manifest.csv").write_text(f"file,label,split\n{rows}")
    data = gearzoo.create_data("recordings", root="data", window=512)
    assert data.spec.classes == ("a", "b")
    assert {data.table[r].path.name for r in data.unlabelled_windows.recording} == {"new.npy"}


def test_unlabelled_files_may_lie_among_the_classes_or_in_a_manifest_without_labels():
    class_folders(Path("data"), {"a": 2, "b": 2, "new": 1})
    inside = gearzoo.create_data("recordings", root="data", unlabelled="data/new", window=512)
    assert len(inside.unlabelled_windows)
    Path("data/new").rename("elsewhere")
    Path("list.csv").write_text("file,rpm\nelsewhere/0.npy,900\n")
    listed = gearzoo.create_data("recordings", root="data", unlabelled="list.csv", window=512)
    assert (listed.spec.classes, listed.table[-1].rpm) == (("a", "b"), 900)
    assert [row.label for row in inside.table] == ["a", "a", "b", "b", ""]


def test_a_plugin_method_is_swept_on_a_plugin_model(tiny):
    Path("means.py").write_text(OWN_METHOD)
    Path("s.yaml").write_text("{method: grid, parameters: {method.weight: {values: [0.1, 50]}}}")
    data = [f"data.{key}={value}" for key, value in ADAPTING.items() if key != "loads"]
    settings = ["data=simulated", *data, "model=tiny", "plugins=[tiny.py,means.py]", *HERE]
    invoke("sweep", "s.yaml", *settings, "--method.name=means", "recipe.epochs=1", "output=out")
    assert read("out/winner/summary.json")["method"] == "means"
    losses = [read(f"out/trial-{n}/seed-0/history.json")[0]["train/loss"] for n in (0, 1)]
    assert losses[0] < losses[1]
