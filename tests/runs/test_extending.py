"""Plug-in packages, callbacks, loggers, optimizers and the debugger."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from gearzoo.config import trainer as trainer_settings
from gearzoo.config.identity import identity_of
from gearzoo.config.overrides import load
from gearzoo.config.resolution import resolve
from gearzoo.runs.workers import free_memory
from tests.support import QUICK, command, gearzoo, invoke, read, refusal

PACKAGE = {
    "__init__.py": "from my_zoo import model",
    "blocks.py": "from torch import nn\nActivation = nn.ReLU",
    "model.py": """
import gearzoo, lightning, torch
from torch import nn
from .blocks import Activation

@gearzoo.register_model("mine")
class Mine(gearzoo.Classifier):
    def __init__(self, spec: gearzoo.DataSpec) -> None:
        super().__init__(spec)
        self.net = nn.Sequential(
            nn.Conv1d(spec.channels, 16, 32, 16), Activation(), nn.AdaptiveAvgPool1d(1),
            nn.Flatten(), nn.Linear(16, spec.num_classes),
        )

    def configure_optimizers(self):
        optimizer = torch.optim.RMSprop(self.parameters(), self.recipe.lr)
        schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=2)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "monitor":
        "val/loss"}}

@gearzoo.register_callback("mark")
class Mark(lightning.Callback):
    def __init__(self, value: float = 1.0) -> None:
        self.value = value

    def on_train_epoch_start(self, trainer, model):
        model.log("mark", self.value)
""",
}
SMALL = [*QUICK, "model=wdcnn", "model.width=4", "repeats=1", "jobs=0"]


def test_a_package_folder_brings_a_model_with_its_optimizer_and_a_callback():
    Path("my_zoo").mkdir()
    for name, code in PACKAGE.items():
        Path("my_zoo", name).write_text(code)
    assert "FAIL" not in gearzoo("check-model", "mine", "plugins=[my_zoo]").stdout
    arguments = [
        "train",
        *QUICK,
        "model=mine",
        "plugins=[./my_zoo]",
        "callbacks.mark.value=7",
        "output=out",
    ]
    gearzoo(*arguments)
    assert read("out/seed-1/result.json")["optimizer"] == "RMSprop"
    assert read("out/seed-1/history.json")[-1]["mark"] == 7
    Path("my_zoo/blocks.py").write_text(
        PACKAGE["blocks.py"].replace("ReLU", "GELU") + "\nopen('ran', 'w')"
    )
    gearzoo("report", "out", "wandb.mode=disabled")
    assert not Path("ran").exists()
    assert "plugin code has changed" in gearzoo(*arguments, status=2).stderr


def test_lightnings_callbacks_and_loggers_come_from_the_config():
    callbacks = [
        "callbacks=[LearningRateMonitor]",
        "callbacks.EMAWeightAveraging.decay=0.5",
        "trainer.log_every_n_steps=1",
    ]
    invoke("train", *SMALL, *callbacks, "loggers=[CSVLogger,TensorBoardLogger]", "output=out")
    history = read("out/seed-0/history.json")
    assert "lr-AdamW" in history[0]
    assert read("out/seed-0/result.json")["metrics"]["val/loss"] == pytest.approx(
        min(r["val/loss"] for r in history), 1e-4
    )
    assert "val/nll" in next(Path("out/seed-0/CSVLogger").rglob("metrics.csv")).read_text()
    assert list(Path("out/seed-0/TensorBoardLogger").rglob("events.*"))
    again = [
        "train",
        "out/config.yaml",
        "loggers.CSVLogger=false",
        "loggers.TensorBoardLogger=false",
    ]
    assert "keeping 1 finished" in invoke(*again, "repeats=2").stderr
    assert "callbacks is" in refusal(*again, "callbacks.EMAWeightAveraging.decay=0.9")


def test_without_workers_a_breakpoint_stops_in_the_plugin(tiny):
    arguments = command("train", *QUICK, *tiny, "model.trouble=break", "jobs=0")
    result = subprocess.run(
        arguments, input="p self.trouble * 2\nq\n", capture_output=True, text=True, timeout=60
    )
    assert "breakbreak" in result.stdout


def test_mixed_precision_works_with_clipping():
    invoke(
        "train", *SMALL, "trainer.precision=bf16-mixed", "trainer.gradient_clip_val=1", "output=out"
    )
    assert read("out/summary.json")["seeds"] == [0]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_listed_but_unusable_gpu_leaves_the_work_to_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    arguments = trainer_settings.trainer_arguments({}, epochs=1)
    assert (arguments["accelerator"], arguments["devices"]) == ("cpu", 1)


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "usage"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("4:memory:/job", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_containers_memory_limit_counts(tmp_path, membership, folder, limit, usage):
    files = {
        "proc/self/cgroup": f"9:cpu:/\n{membership}",
        f"sys/fs/cgroup/{folder}/{limit}": "3000\n",
        f"sys/fs/cgroup/{folder}/memory.stat": f"file 1500\n{usage} 1000\n",
    }
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    assert free_memory(tmp_path) == 2000


def test_a_key_that_a_stored_config_lacks_means_its_default(trained):
    shutil.copytree(trained[0], "run", ignore=shutil.ignore_patterns("wandb"))
    record = read("run/run.json")
    del record["identity"]["recipe"]["label_smoothing"]
    Path("run/run.json").write_text(json.dumps(record))
    again = ["train", "run/config.yaml", "output=run", "jobs=0", "wandb.mode=disabled"]
    assert "label_smoothing is 0.0 there and 0.1 here" in refusal(
        *again, "recipe.label_smoothing=0.1"
    )
    assert "data.healthy is None there" in refusal(*again, "data.healthy=worn teeth")
    assert "keeping 3 finished" in invoke(*again).stderr


def test_no_new_option_renames_a_default_folder():
    """The hashes are release 0.1.0's. Mark a new option as `Added` to keep them."""
    for settings, expected in read(Path(__file__).parents[1] / "stored/identities.json").items():
        assert identity_of(resolve(load(None, settings.split())), "").hashes()[0] == expected
