"""What each released format stored must open whole. `write.py` makes the archives."""

import csv
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

import gearzoo as api
from tests.stored.write import inputs_for
from tests.support import QUICK, gearzoo, invoke, read, refusal

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


def resumed(stored, kind, *more):
    """Run a stored folder's command again. Returns the folder, and the weights that it had."""
    entry = read(stored / "folders.json")[kind]
    folder = Path(shutil.copytree(stored / entry["folder"], entry["folder"]))
    for name in ("sweep.yaml", "grid.yaml"):
        shutil.copy(stored / name, name)
    weights = {path: path.read_bytes() for path in folder.glob("**/seed-*/best.ckpt")}
    gearzoo(*entry["command"], *more)
    assert list(Path("runs").iterdir()) == [folder]
    return folder, stored / folder, weights


def test_every_checkpoint_gives_its_stored_outputs(stored):
    expected = np.load(stored / "expected.npz")
    windows, paths = torch.tensor(expected["windows"]), list(stored.glob("models/*.ckpt"))
    assert len(paths) >= 15
    np.save("first.npy", windows[0].numpy())
    for path in paths:
        model = api.load_model(path)
        inputs = inputs_for(model, windows)
        outputs = {"scores": model(*inputs), "probabilities": model.probabilities(*inputs)}
        for name, output in (outputs | {"familiarity": model.familiarity(windows)}).items():
            np.testing.assert_allclose(output.detach(), expected[f"{path.stem}/{name}"], 1e-3, 1e-3)
        if len(inputs) > 1:
            continue
        (row,) = api.predict(path, "first.npy")
        probabilities = expected[f"{path.stem}/probabilities"][0]
        assert list(row["probabilities"].values()) == pytest.approx(probabilities, abs=1e-3)


def test_checkpoints_keep_their_columns_and_know_what_they_saw(stored):
    for name, rows in read(stored / "columns/expected.json").items():
        checkpoint = stored / f"columns/{name}.ckpt"
        found = api.predict(checkpoint, [stored / row["file"] for row in rows])
        for new, old in zip(found, rows, strict=True):
            assert new["label"] == old["label"]
            assert new["probabilities"] == pytest.approx(old["probabilities"], abs=1e-3)
            assert new["score"] == pytest.approx(old.get("score", new["score"]), rel=0.01)
        root = stored / "files" / name.partition("-")[0]
        if root.is_dir():
            assert api.evaluate(checkpoint, {"data.root": str(root)})["windows"] == 14


def test_a_finished_run_keeps_its_seeds_and_takes_more(stored):
    folder, before, weights = resumed(stored, "finished", "repeats=3")
    assert weights == {path: path.read_bytes() for path in weights}
    old, new = (read(f / "summary.json")["metrics"] for f in (before, folder))
    assert {name: new[name]["values"][:2] for name in old} == {n: old[n]["values"] for n in old}
    assert len(new["test/accuracy"]["values"]) == 3


def test_an_interrupted_run_continues_from_its_saved_epoch(stored):
    folder, before, _ = resumed(stored, "interrupted")
    saved = torch.load(before / "seed-0/last.ckpt", weights_only=True)
    (kept,) = (state["history"] for state in saved["callbacks"].values() if "history" in state)
    history = read(folder / "seed-0/history.json")
    assert kept
    assert history[: len(kept)] == kept
    assert [row["epoch"] for row in history] == list(range(1, 13))


def test_a_sweep_keeps_its_trials_and_its_objective_and_takes_more(stored):
    folder, before, weights = resumed(stored, "sweep", "run_cap=4")
    assert all(path.read_bytes() == weights[path] for path in weights if "winner" not in path.parts)
    old, new = (
        {
            row["trial"]: (row["recipe.lr"], row.get("val/loss") or row["val/nll"])
            for row in csv.DictReader((f / "trials.csv").read_text().splitlines())
        }
        for f in (before, folder)
    )
    assert len(new) == 4
    assert old.items() < new.items()


def test_a_benchmark_keeps_its_cells(stored):
    folder, before, weights = resumed(stored, "benchmark")
    assert weights == {path: path.read_bytes() for path in folder.glob("*/seed-*/best.ckpt")}
    old, new = (
        list(csv.DictReader((f / "results.csv").read_text().splitlines())) for f in (before, folder)
    )
    assert all(a.items() <= b.items() for a, b in zip(old, new, strict=True))


def test_stored_runs_are_compared_and_reported_as_they_are(stored):
    assert len(api.compare([stored / "runs"])) == 5 + len(list(stored.glob("runs/*/fold-*")))
    finished = stored / read(stored / "folders.json")["finished"]["folder"]
    assert "t-SNE of" in api.report(finished, ["output=page.html"]).read_text()


@pytest.mark.parametrize(("edition", "lr"), [({}, 0.005), ({"for_model": True}, 0.01)])
def test_a_folder_goes_on_without_the_settings_that_its_experiment_gained_since(edition, lr):
    command = ["train", "eca_cn_phm2009", *QUICK, "repeats=1", "jobs=0", "output=out"]
    invoke(*command, f"recipe.lr={lr}", "recipe.beta2=0.999")
    assert "recipe.beta2 is 0.999 there" in refusal(*command)
    record = read("out/run.json")
    del record["for_model"]
    Path("out/run.json").write_text(json.dumps(record | edition))
    invoke(*command, "repeats=2")
    assert read("out/summary.json")["seeds"] == [0, 1]
