import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support import QUICK, gearzoo, read, refusal, serving
from tests.wandb_support import offline_runs, wandb_server

KEY = "0" * 40


def test_offline_runs_mirror_the_folder(trained):
    folder, result = trained
    *seeds, overall = offline_runs(folder)
    summary = read(folder / "summary.json")
    assert result.stderr.count("wandb sync") == 1
    assert len({run["group"] for run in [*seeds, overall]}) == 1
    for seed, run in enumerate(seeds):
        config, expected = run["config"], read(folder / f"seed-{seed}/result.json")["metrics"]
        assert (config["seed"], config["protocol"], config["model"]["name"]) == (
            seed,
            "recording",
            "wdcnn",
        )
        assert config["data_fingerprint"] == summary["data"]["fingerprint"]
        assert config["versions"] == summary["versions"]
        assert run["history_keys"]["val/loss"]["count"] == 4
        expected = {name: value for name, value in expected.items() if name.count("/") == 1}
        assert {name: run["summary"][name] for name in expected} == pytest.approx(expected)
        assert run["summary"]["optimizer"] == "AdamW"
    accuracy = summary["metrics"]["test/accuracy"]
    logged = [
        overall["summary"][f"test/accuracy{end}"] for end in ("", "_std", "_ci95_low", "_ci95_high")
    ]
    assert logged == pytest.approx([accuracy["mean"], accuracy["std"], *accuracy["ci95"]])
    assert overall["summary"]["parameters"] == summary["parameters"]
    assert overall["history_keys"]["train/loss"]["count"] == 4
    assert not [key for key in overall["summary"] if " " in key or key.endswith("_mean")]
    tables = sorted(overall["path"].glob("files/media/table/*"))
    confusion, files, per_class, per_seed = map(read, tables)
    assert dict(zip(files["columns"], files["data"][0]))["speed"] == 30
    assert per_class["data"][0][:3] == [
        "recall",
        "healthy",
        summary["metrics"]["test/recall/healthy"]["mean"],
    ]
    assert len(per_seed["data"]) == 3
    assert sum(row[2] for row in confusion["data"]) == 3 * summary["data"]["windows"]["test"]
    assert not [path for path in (folder / "wandb").rglob("*") if path.suffix in (".ckpt", ".npz")]


def test_more_repeats_keep_the_old_seeds_and_log_only_what_is_new(trained):
    shutil.copytree(trained[0], "run", symlinks=True)
    result = gearzoo("train", "run/config.yaml", "output=run", "repeats=4")
    assert "keeping 3 finished" in result.stderr
    names = [run["name"].removeprefix("wdcnn_simulated-") for run in offline_runs("run")]
    assert names == ["seed-0", "seed-1", "seed-2", "seed-3", "summary", "summary"]


def test_a_server_that_is_down_costs_nothing_and_the_runs_sync_later(tiny, monkeypatch):
    server = wandb_server()
    with serving(server) as url:
        monkeypatch.setenv("WANDB_BASE_URL", url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        server.down = True
        result = gearzoo(
            "train", *QUICK, *tiny, "wandb.mode=auto", "output=out", WANDB_INIT_TIMEOUT="2"
        )
        assert "logging offline" in result.stderr
        server.down = False
        subprocess.run(
            ["wandb", "sync", *Path("out/wandb").glob("offline-run-*")], check=True, timeout=120
        )
    expected = read("out/summary.json")["metrics"]["test/accuracy"]
    logged = sorted(run["summary"]["test/accuracy"] for run in server.runs.values())
    assert logged == pytest.approx(sorted([expected["mean"], *expected["values"]]))


def test_under_the_real_agent_a_trial_is_one_run_with_its_seeds_beside_it(tiny, monkeypatch):
    trials = [
        ("poor", {"model.width": 4, "recipe.epochs": 10_000, "model.pause": 0.1, "jobs": 2}),
        ("first", {"model.width": 4, "recipe.lr": 0.01}),
    ]
    sweep = {
        "method": "grid",
        "metric": {"name": "val/accuracy", "goal": "maximize"},
        "command": [
            "gearzoo",
            "train",
            *QUICK,
            *tiny,
            "wandb.mode=auto",
            "output=out",
            "jobs=1",
            "${args}",
        ],
        "parameters": {"model.width": {"values": [4, 6]}, "recipe.lr": {"values": [0.01, 0.02]}},
    }
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep))
    server = wandb_server(trials)
    with serving(server) as url:
        monkeypatch.setenv("WANDB_BASE_URL", url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        subprocess.run(
            ["wandb", "sweep", "-e", "team", "-p", "gearzoo", "sweep.yaml"], check=True, timeout=60
        )
        # One failed trial would end this agent before its second.
        monkeypatch.setenv("WANDB_AGENT_MAX_INITIAL_FAILURES", "1")
        monkeypatch.setenv("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "0.5")
        subprocess.run(
            ["wandb", "agent", "--count", "2", "team/gearzoo/sweep1"], check=True, timeout=200
        )
    assert {run["config"]["study"] for run in server.runs.values()} == {"sweep1"}
    for run_id, values in trials[1:]:
        trial, expected = server.runs[run_id], read(f"out/{run_id}/summary.json")["metrics"]
        seeds = [
            run for run in server.runs.values() if run["groupName"] == run_id and run is not trial
        ]
        assert (trial["sweep"], trial["exitcode"]) == ("sweep1", 0)
        assert values.items() <= trial["config"].items()
        assert trial["summary"]["val/accuracy"] == pytest.approx(expected["val/accuracy"]["mean"])
        curve = [row["val/loss"] for row in trial["history"] if "val/loss" in row]
        assert len(curve) > 2
        assert min(curve) == pytest.approx(expected["val/loss"]["mean"], rel=1e-5)
        assert sorted(run["config"]["seed"] for run in seeds) == [0, 1]
        assert not any("sweep" in run for run in seeds)
        assert not any(name.startswith("test/") for name in expected)


def test_weights_another_project_and_a_deleted_run(trained, monkeypatch):
    shutil.copytree(trained[0], "run", symlinks=True)
    assert "wandb.entity" in refusal("train", "run/config.yaml", "wandb.project=team/other")
    again = ["train", "run/config.yaml", "output=run", "wandb.project=other"]
    server = wandb_server()
    with serving(server) as url:
        monkeypatch.setenv("WANDB_BASE_URL", url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        variables = {"WANDB_RUN_GROUP": "g", "WANDB_NAME": "n", "WANDB_DIR": "elsewhere"}
        gearzoo(*again, "wandb.upload_weights=true", WANDB_RUN_ID="mine", **variables)
        places = {(run["project"], run["groupName"]) for run in server.runs.values()}
        assert (places, len(server.runs)) == ({("other", "g")}, 4)
        assert len(list(Path("elsewhere/wandb").glob("run-*"))) == 4
        (model,) = (found for found in server.artifacts if found["artifactTypeName"] == "model")
        assert model["artifactCollectionName"] == "wdcnn-simulated"
        assert json.loads(model["metadata"])["sample_rate"] == 20_000

        (first,) = (name for name, run in server.runs.items() if run["displayName"] == "n-seed-0")
        server.deleted.add(first)
        Path("run/.logged", first).unlink()
        assert "offline" not in gearzoo(*again, "wandb.upload_weights=true").stderr
        assert server.runs[f"{first}r1"]["exitcode"] == 0
