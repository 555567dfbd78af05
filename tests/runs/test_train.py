import os
import pty
import select
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import lightning
import numpy as np
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gearzoo as api
from gearzoo.core.statistics import statistic
from tests.support import QUICK, command, epochs_begun, gearzoo, read, refusal, started, wait_for


def metrics(folder):
    return read(f"{folder}/summary.json")["metrics"]


def alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_a_run_prints_and_stores_its_results(trained):
    folder, result = trained
    summary = read(folder / "summary.json")
    accuracy = summary["metrics"]["test/accuracy"]
    assert (summary["format"], summary["seeds"]) == (1, [0, 1, 2])
    assert accuracy["mean"] > 0.5
    assert f"{100 * accuracy['mean']:.2f}" in result.stdout
    assert "SIMULATED" in result.stdout
    assert all(
        line.startswith(("Data", "Sensors", "Sample rate", "Split", "wdcnn", "W&B"))
        for line in result.stderr.splitlines()
    )
    validation = summary["metrics"]["val/balanced_accuracy"]["values"]
    assert validation[summary["best_seed"]] == max(validation)
    best = folder / f"seed-{summary['best_seed']}"
    assert (folder / "model.ckpt").read_bytes() == (best / "best.ckpt").read_bytes()
    history = read(best / "history.json")
    lowest = min(row["val/loss"] for row in history)
    assert read(best / "result.json")["metrics"]["val/loss"] == pytest.approx(lowest, rel=1e-4)


def test_the_saved_config_gives_the_same_numbers_through_python_with_one_worker(trained):
    folder, _ = trained
    summary = api.train(
        folder / "config.yaml", {"output": "again", "jobs": 1, "wandb.mode": "disabled"}
    )
    assert summary["metrics"] == metrics(folder)
    assert len(set(summary["metrics"]["test/loss"]["values"])) == 3


def test_a_folder_with_another_config_is_left_alone(trained):
    shutil.copytree(trained[0], "run")
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    rerun = ["train", "run/config.yaml", "output=run", "jobs=1"]
    assert "recipe.lr is" in refusal(*rerun, "recipe.lr=0.1")
    assert "trainer.max_epochs" in refusal(*rerun, "trainer.max_epochs=1")
    assert "repeats=3" in refusal(*rerun, "repeats=2")
    assert before == {path: path.read_bytes() for path in Path("run").rglob("*") if path.is_file()}
    Path("foreign").mkdir()
    Path("foreign/config.yaml").write_text("mine: 1")
    assert "other work" in refusal("train", *QUICK, "output=foreign")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_leaves_no_worker_and_resumes_to_the_same_numbers(tiny, number):
    arguments = ["train", *QUICK, *tiny, "model.pause=0.15", "recipe.epochs=6", "jobs=1"]
    with started(*command(*arguments, "output=out")) as process:
        wait_for(lambda: (1, 3) in [line[:2] for line in epochs_begun()])
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        assert process.wait(30) == (143 if number == signal.SIGTERM else -9)
        wait_for(lambda: not any(alive(child.pid) for child in children), 10)
    Path("epochs.log").unlink()
    gearzoo(*arguments, "output=out")
    assert all(seed == 1 and epoch > 0 for seed, epoch, _ in epochs_begun())
    if number == signal.SIGKILL:
        gearzoo(*arguments, "output=whole", "jobs=2")
        assert metrics("out") == metrics("whole")
        assert [row["epoch"] for row in read("out/seed-1/history.json")] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(("trouble", "reason"), [("nan", "NaN"), ("crash", "died")])
def test_a_failed_seed_is_reported_and_the_others_are_kept(tiny, trouble, reason):
    arguments = [*QUICK, *tiny, f"model.trouble={trouble}", "repeats=3", "jobs=1", "output=out"]
    assert "Seed 1 failed" in gearzoo("train", *arguments, status=1).stdout
    summary = read("out/summary.json")
    assert summary["seeds"] == [0, 2]
    assert reason in summary["failed"]["1"]


def test_on_a_terminal_there_are_bars_and_edited_plugin_code_is_another_config(tiny):
    arguments = ["train", *QUICK, *tiny, "model.pause=0.3", "output=out"]
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "TTY_INTERACTIVE": "1"}
    process = subprocess.Popen(command(*arguments), stderr=theirs, env=environment)
    os.close(theirs)
    screen = b""
    with suppress(OSError):  # Reading fails once the command has closed its terminal.
        while select.select([ours], [], [], 60)[0] and (text := os.read(ours, 4096)):
            screen += text
    assert b"seed 1: test" in screen
    assert process.wait(60) == 0
    assert "━".encode() in screen
    Path("tiny.py").write_text(Path("tiny.py").read_text().replace("ReLU", "GELU"))
    assert "plugin code has changed" in gearzoo(*arguments, status=2).stderr


def test_ddp_scores_each_window_once_and_logs_once():
    ddp = ["trainer.strategy=ddp", "trainer.devices=2", "trainer.accelerator=cpu"]
    uneven = ["data.seconds=0.52", "data.speeds=[30]", "repeats=1", "wandb.mode=offline"]
    gearzoo("train", *QUICK, "model=subcnn", *ddp, *uneven, "output=out")
    summary, history = read("out/summary.json"), read("out/seed-0/history.json")
    assert np.sum(summary["confusion"]) == summary["data"]["windows"]["test"]
    lowest = min(row["val/loss"] for row in history)
    assert summary["metrics"]["val/loss"]["mean"] == pytest.approx(lowest, rel=1e-4)
    assert len(list(Path("out/wandb").glob("offline-run-*"))) == 2


class Scripted(lightning.LightningModule):
    """Its validation loss follows a script, and its weight is the number of its last epoch."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.epochs = []

    def training_step(self, batch):
        self.weight.data.fill_(self.current_epoch)
        self.epochs.append(self.current_epoch)

    def validation_step(self, batch):
        self.log("val/loss", [5.0, 2, 3, 4, 1, 6, 7, 8, 9][self.current_epoch], batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def test_early_stopping_restores_the_best_and_stays_stopped_unless_given_more_patience():
    def fit(patience, resume=None):
        model, stopping = Scripted(), api.EarlyStopping(patience=patience)
        trainer = lightning.Trainer(max_epochs=9, callbacks=[stopping], logger=False, devices=1)
        trainer.fit(model, [0], [0], ckpt_path=resume)
        trainer.save_checkpoint(f"{patience}.ckpt")
        return model.epochs, model.weight.item()

    assert fit(2) == ([0, 1, 2, 3], 1)
    assert fit(2, "2.ckpt") == ([], 1)
    assert fit(3, "2.ckpt") == ([4, 5, 6, 7], 4)


@given(st.lists(st.integers(0, 1000), min_size=2, max_size=12, unique=True))
def test_statistics_use_the_sample_deviation_and_students_t(values):
    found = statistic(values)
    assert found["std"] == pytest.approx(np.std(values, ddof=1))
    expected = stats.t.interval(0.95, len(values) - 1, np.mean(values), stats.sem(values))
    assert found["ci95"] == pytest.approx(expected)
    assert statistic(values[:1]) == {
        "mean": values[0],
        "std": None,
        "ci95": None,
        "values": values[:1],
    }
