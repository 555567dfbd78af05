import csv
import math
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gearzoo.config import overrides as config
from gearzoo.config.resolution import resolve
from gearzoo.experiments.hyperband import Hyperband
from gearzoo.experiments.space import read_parameters
from gearzoo.experiments.sweep_file import SweepFile
from tests.support import (
    QUICK,
    command,
    epochs_begun,
    gearzoo,
    invoke,
    read,
    refusal,
    started,
    wait_for,
)


def sweep_file(**keys):
    content = {
        "method": "grid",
        "command": ["${env}", "gearzoo", "train", *QUICK, "${args}"],
        "parameters": {"recipe.lr": {"values": [0.01]}},
    }
    Path("sweep.yaml").write_text(yaml.safe_dump(content | keys, sort_keys=False))
    return "sweep.yaml"


def trials(folder="out"):
    rows = csv.DictReader(Path(folder, "trials.csv").read_text().splitlines())
    return sorted(rows, key=lambda row: int(row["trial"]))


def test_bad_trials_fail_alone_and_only_the_winner_is_tested(tiny):
    nested = {"parameters": {"trouble": {"values": ["", "nan"]}}}
    parameters = {
        "model": nested,
        "recipe.lr": {"values": [1e-5, 0.03]},
        "data.window": {"values": [2048, 8]},
    }
    gearzoo("sweep", sweep_file(parameters=parameters), *tiny, "output=out")
    rows = trials()
    assert [row["state"] for row in rows] == ["complete", "failed"] * 2 + ["failed"] * 4
    assert "too short" in rows[1]["reason"]
    assert not any(
        "test/accuracy" in path.read_text() for path in Path("out").glob("trial-*/**/*.json")
    )
    winner = read("out/winner/summary.json")["metrics"]
    assert winner["val/nll"]["mean"] == float(rows[2]["val/nll"]) < float(rows[0]["val/nll"])
    gearzoo("train", "out/best.yaml", "output=again")
    assert read("again/summary.json")["metrics"] == winner


def test_a_killed_sweep_neither_loses_nor_repeats_trials(tiny):
    parameters = {"recipe.lr": {"distribution": "log_uniform_values", "min": 1e-4, "max": 0.1}}
    file = sweep_file(method="bayes", run_cap=5, parameters=parameters)
    arguments = ["sweep", file, *tiny, "repeats=1", "jobs=1", "model.pause=0.1"]
    with started(*command(*arguments, "output=out")) as process:
        wait_for(lambda: Path("out/trial-2/seed-0/history.json").exists())
        process.kill()
    gearzoo(*arguments, "output=out")
    assert [epoch for _, epoch, _ in epochs_begun()].count(0) == 5
    assert len({row["recipe.lr"] for row in trials()}) == 5
    gearzoo(*arguments, "output=whole")
    assert trials() == trials("whole")


def test_hyperband_stops_poor_trials(tiny):
    hyperband = {"type": "hyperband", "min_iter": 2, "eta": 4}
    file = sweep_file(
        parameters={"recipe.lr": {"values": [0.05, 1e-6, 1e-7]}}, early_terminate=hyperband
    )
    gearzoo("sweep", file, *tiny, "recipe.epochs=8", "model.pause=0.1", "jobs=1", "output=out")
    assert [row["state"] for row in trials()] == ["complete", "pruned", "pruned"]
    assert len(read("out/trial-1/seed-0/history.json")) < 8
    assert not Path("out/trial-1/seed-1").exists()


def test_the_model_itself_can_be_swept_and_trials_reach_wandb():
    file = sweep_file(parameters={"model": {"values": ["svm", "fnn"]}})
    result = gearzoo("sweep", file, "repeats=1", "wandb.mode=offline", "output=out")
    assert [read(f"out/trial-{n}/summary.json")["model"] for n in range(2)] == ["svm", "fnn"]
    assert "test/accuracy" in result.stdout
    assert len(list(Path("out/wandb").glob("offline-run-*"))) == 7


def test_the_default_objective_sees_what_a_models_own_loss_does_not():
    file = sweep_file(parameters={"model.spectral_weight": {"values": [0.0, 0.1]}})
    invoke(
        "sweep", file, "jobs=0", "repeats=1", "recipe.epochs=1", "data.stride=1024", "output=out"
    )
    worse, better = (read(f"out/trial-{n}/summary.json")["metrics"] for n in range(2))
    assert worse["val/loss"] == better["val/loss"]
    assert worse["val/accuracy"]["mean"] < better["val/accuracy"]["mean"]
    assert read("out/winner/summary.json")["metrics"]["val/nll"] == better["val/nll"]


def test_trials_validate_on_held_out_values_and_the_winner_is_refitted_on_all():
    file = sweep_file(parameters={"model.c": {"values": [1.0, 10.0]}})
    held_out = [
        "data.speeds=[30,40,50]",
        "data.protocol=speed",
        "data.holdout=40",
        "validation_folds=2",
    ]
    invoke(
        "sweep",
        file,
        "jobs=0",
        "model=svm",
        "model.bands=16",
        "data.stride=1024",
        *held_out,
        "repeats=1",
        "output=out",
    )
    folds = [read(f"out/trial-0/fold-{speed}/summary.json") for speed in (30, 50)]
    assert [fold["data"]["split"] for fold in folds] == [
        f"held-out speed 40, validated on {s}" for s in (30, 50)
    ]
    mean = sum(fold["metrics"]["val/nll"]["mean"] for fold in folds) / 2
    assert float(trials()[0]["val/nll"]) == pytest.approx(mean)
    winner = read("out/winner/summary.json")["data"]
    assert winner["split"] == "held-out speed 40"
    assert winner["windows"]["train"] > folds[0]["data"]["windows"]["train"]


def test_a_trial_that_the_machine_failed_is_tried_again_and_a_damaged_journal_is_rebuilt(tiny):
    file = sweep_file(parameters={"model.trouble": {"values": ["", "full disk"]}})
    arguments = ["sweep", file, *tiny, "output=out"]
    Path("disk is full").touch()
    assert "tries it again" in gearzoo(*arguments).stderr
    assert [row["state"] for row in trials()] == ["complete", "interrupted"]
    Path("disk is full").unlink()
    gearzoo(*arguments)
    whole, journal = trials(), Path("out/journal.log")
    assert [row["state"] for row in whole] == ["complete", "complete"]
    journal.write_bytes(journal.read_bytes()[:300] + bytes(200) + journal.read_bytes()[500:])
    Path("epochs.log").unlink()
    assert "is damaged" in gearzoo(*arguments).stderr
    assert (trials(), epochs_begun()) == (whole, [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"metric": {"name": "test/accuracy", "goal": "maximize"}}, "is a test metric"),
        ({"metric": {"name": "val/accuracy"}}, "goal: maximize"),
        ({"metric": {"name": "val/loss", "impute": "best"}}, "metric.impute"),
        (
            {
                "metric": {"name": "val/loss"},
                "parameters": {"model": {"values": ["eca_cn", "gearnet"]}},
            },
            "different losses",
        ),
        (
            {
                "metric": {"name": "val/loss"},
                "parameters": {"recipe.label_smoothing": {"values": [0, 0.1]}},
            },
            "different losses",
        ),
        ({"method": "random", "parameters": {"recipe.lr": {"min": 0, "max": 0.5}}}, "ambiguous"),
        (
            {"method": "random", "parameters": {"recipe.lr": {"min": "1e-4", "max": 0.5}}},
            "ambiguous",
        ),
        ({"command": ["gearzoo", "train", "demo", "${args_no_equals}"]}, "macro"),
        (
            {"parameters": {"model": {"values": ["fnn", "svm"]}, "model.trees": {"values": [5]}}},
            "No model of this sweep",
        ),
        ({"controller": {"type": "local"}}, "'controller' cannot be honoured"),
        ({"command": ["python", "mine.py"]}, "'command' cannot be honoured"),
        ({"early_terminate": {"type": "envelope"}}, "early_terminate.type"),
        ({"parameters": {"recipe.lr": {"min": 0.1, "max": 0.2}}}, "A grid needs"),
        ({"parameters": {"recipe.lrr": {"values": [1]}}}, "Did you mean 'recipe.lr'"),
        ({"parameters": {"model": {"values": ["fnn", "svn"]}}}, "Did you mean 'svm'"),
        ({"parameters": {"recipe.lr": {"distribution": "beta"}}}, "'beta'"),
        ({"parameters": {"recipe.lr": {"values": [1], "step": 2}}}, "'step'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(keys, message):
    assert message in refusal("sweep", sweep_file(**keys))
    assert not Path("runs").exists()


def rounded(distribution, step):
    return lambda u: round(distribution.ppf(u) / step) * step


@pytest.mark.parametrize(
    ("entry", "quantile"),
    [
        ({"min": 0.0, "max": 3.0}, stats.uniform(0, 3).ppf),
        ({"min": 2, "max": 6}, stats.randint(2, 7).ppf),
        (
            {"distribution": "q_uniform", "min": 0, "max": 70, "q": 16},
            rounded(stats.uniform(0, 70), 16),
        ),
        (
            {"distribution": "log_uniform", "min": -4, "max": 0},
            stats.loguniform(math.exp(-4), 1).ppf,
        ),
        (
            {"distribution": "log_uniform_values", "min": 1e-4, "max": 1},
            stats.loguniform(1e-4, 1).ppf,
        ),
        (
            {"distribution": "inv_log_uniform", "min": 0, "max": 4},
            stats.loguniform(math.exp(-4), 1).isf,
        ),
        (
            {"distribution": "q_log_uniform_values", "min": 10, "max": 1000, "q": 8},
            rounded(stats.loguniform(10, 1000), 8),
        ),
        ({"distribution": "normal", "mu": 3, "sigma": 2}, stats.norm(3, 2).ppf),
        (
            {"distribution": "q_log_normal", "mu": 3},
            rounded(stats.lognorm(1, scale=math.exp(3)), 1),
        ),
        (
            {"values": [5, 7], "probabilities": [0.2, 0.8]},
            stats.rv_discrete(values=([5, 7], [0.2, 0.8])).ppf,
        ),
    ],
)
def test_distributions_have_wandbs_meaning(entry, quantile):
    shares = [0.003, 0.11, 0.19, 0.23, 0.37, 0.52, 0.68, 0.83, 0.997]
    found = [read_parameters({"x": entry})["x"].quantile(share) for share in shares]
    assert found == pytest.approx([quantile(share) for share in shares])


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_a_grid_visits_each_point_once(sizes):
    parameters = {f"p{n}": {"min": 1, "max": size} for n, size in enumerate(sizes)}
    file = SweepFile({"method": "grid", "parameters": parameters})
    assert len(set(map(str, file.grid()))) == file.trials == math.prod(sizes)


@pytest.mark.parametrize("name", config.shipped("sweep"))
def test_shipped_sweeps_are_valid(name):
    file = SweepFile(config.read_yaml(config.locate("sweep", name), interpolate=False))
    configs = [
        resolve(config.load(file.experiment, file.settings, point)) for point in file.probes()
    ]
    assert {found.model.name for found in configs} == {name}


def test_checks_grids_and_macros_are_wandbs(monkeypatch):
    assert Hyperband("hyperband", max_iter=100, s=3).checks == [3, 11, 33]
    assert Hyperband("hyperband", min_iter=3).checks[:3] == [3, 9, 27]
    stepped = {"x": {"distribution": "q_uniform", "min": 16, "max": 128, "q": 32}}
    assert read_parameters(stepped)["x"].values == [16, 48, 80, 112]
    monkeypatch.setenv("WHERE", "there")
    command = ["${env}", "gearzoo", "train", "data.root=${envvar:WHERE}/x", "${args}"]
    file = SweepFile({"method": "grid", "parameters": stepped, "command": command})
    assert file.settings == ["data.root=there/x"]


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12, unique=True), st.integers(2, 4))
def test_hyperband_keeps_one_trial_more_than_its_share(costs, eta):
    curves, rule = [[2, cost] for cost in costs], Hyperband("hyperband", min_iter=1, eta=eta)
    assert sum(not rule.stops(curve, curves) for curve in curves) == len(costs) // eta + 1


def test_a_sweep_over_models_varies_each_ones_own_options():
    parameters = {
        "model": {"values": ["svm", "fnn"]},
        "model.hidden": {"values": [8, 16]},
        "model.svm.bands": {"value": 8},
    }
    invoke("sweep", sweep_file(parameters=parameters), "repeats=1", "jobs=0", "output=out")
    paths = sorted(Path("out").glob("trial-*/config.yaml"))
    models = [config.read_yaml(path)["model"] for path in paths]
    assert [(m["name"], m.get("hidden"), m["bands"]) for m in models] == [
        ("svm", None, 8),
        ("fnn", 8, 512),
        ("fnn", 16, 512),
    ]
    assert sorted(row["model.hidden"] for row in trials()) == ["", "16", "8"]
