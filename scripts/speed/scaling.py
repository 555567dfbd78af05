"""Everything else that users call, at the usual size and at ten times that."""

import csv
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from measuring import Row, Setup, gearzoo, row, seconds_of, timed, watched

import gearzoo as api
from gearzoo.models.diana import diana

TRIVIAL_MODEL = """
import gearzoo
from torch import nn

@gearzoo.register_model("trivial")
class Trivial(gearzoo.Classifier):
    def __init__(self, spec: gearzoo.DataSpec) -> None:
        super().__init__(spec)
        self.net = nn.Sequential(nn.Flatten(), nn.Linear(spec.channels * spec.window, 6))
"""


def main_job(setup: Setup) -> Iterator[Row]:
    settings = [f"data.root={setup.root}", f"output={setup.fresh()}", "wandb.mode=offline"]
    seconds, memory = watched(gearzoo("train", "eca_cn_phm2009", *settings))
    note = f"at most {max(memory):.0f} MB private, all processes together"
    yield row("gearzoo train eca_cn_phm2009: ten seeds", seconds, note=note)


def commands(setup: Setup) -> Iterator[Row]:
    (help_time,) = setup.alternate(lambda: {"seconds": timed(gearzoo("--help"))[0]})
    yield row("gearzoo --help", help_time["seconds"])
    data = api.create_data("phm2009", root=setup.root)
    seconds, summary = setup.train("demo")
    yield row("gearzoo train demo", seconds)
    run = summary["output"]
    settings = [f"output={setup.fresh()}", "wandb.mode=offline"]
    script = f"import gearzoo; gearzoo.train('demo', {settings})"
    yield row("The same from Python", timed([sys.executable, "-c", script])[0])
    yield row("gearzoo report, one run", timed(gearzoo("report", run, "wandb.mode=disabled"))[0])
    copies = [shutil.copytree(run, setup.fresh() / "run") for _ in range(10)]
    yield row(
        "gearzoo report, ten runs", timed(gearzoo("report", *copies, "wandb.mode=disabled"))[0]
    )
    yield row("gearzoo compare, ten runs", timed(gearzoo("compare", *copies))[0])
    yield row("gearzoo evaluate", timed(gearzoo("evaluate", run))[0])
    files = [recording.path for recording in data.table]
    for count in (1, 10):
        what = f"gearzoo predict, {count} PHM 2009 file(s)"
        yield row(what, timed(gearzoo("predict", run, *files[:count]))[0])
    for count in (1, 10):
        what = f"gearzoo inspect, {count} PHM 2009 file(s)"
        yield row(what, timed(gearzoo("inspect", *files[:count]))[0])
    evidence = ["data.sample_rate=66667", "data.rpm=1800", "data.orders.shaft=1", f"output={run}"]
    yield row(
        "gearzoo explain, with a checkpoint", timed(gearzoo("explain", run, files[0], *evidence))[0]
    )
    for model in ("anomaly", "ordernet"):
        for length in (4, 40):
            data_size = [
                "data=simulated",
                f"data.seconds={length}",
                "data.window=16384",
                "repeats=1",
            ]
            what = f"gearzoo train model={model}, 72 recordings of {length} s"
            yield row(what, setup.train(f"model={model}", *data_size)[0])
    for length in (0.5, 5):
        sized = ["data=simulated", f"data.seconds={length}", "recipe.epochs=2", "repeats=1"]
        sized += ["data.stride=512", "data.protocol=load", "data.holdout=high", "data.adapt=true"]
        trained = None
        for extra in ("method=self_training", "method=dann", "init={}"):
            seconds, trained = setup.train(*sized, extra.format(trained and trained["output"]))
            yield row(f"gearzoo train {extra.format('RUN')}, 72 recordings of {length} s", seconds)
    what = "gearzoo predict --ensemble, 10 PHM 2009 file(s)"
    yield row(what, timed(gearzoo("predict", run, *files[:10], "--ensemble"))[0])
    yield row("gearzoo export", timed(gearzoo("export", run, run / "model.onnx"))[0])
    import onnxruntime

    session, windows = onnxruntime.InferenceSession(run / "model.onnx"), torch.randn(128, 2, 2048)
    work = seconds_of(lambda: [session.run(None, {"windows": windows.numpy()}) for _ in range(100)])
    yield row("onnxruntime, 12,800 ECA-CN windows", work["seconds"])
    for count in (100_000, 1_000_000):
        values = np.random.default_rng(0).normal(size=count)
        yield row(f"DIANA, {count:,} windows", seconds_of(lambda v=values: diana(v, 9))["seconds"])


def trivial_jobs(setup: Setup) -> Iterator[Row]:
    plugin = setup.fresh() / "trivial.py"
    plugin.write_text(TRIVIAL_MODEL)
    settings = ["model=trivial", f"plugins=[{plugin}]", "recipe.epochs=1", "wandb.mode=offline"]
    settings += ["data=simulated", "data.seconds=0.02", "data.window=64", "data.stride=999"]
    seconds, memory = watched(
        gearzoo("train", *settings, "repeats=1000", f"output={setup.fresh()}")
    )
    early, late = memory[len(memory) // 4], memory[len(memory) * 9 // 10]
    note = f"{seconds / 1000:.3f} s each; {early:.0f} MB early on, {late:.0f} MB late"
    yield row("1,000 trivial jobs, W&B on", seconds, note=note)


def large_data(setup: Setup) -> Iterator[Row]:
    """Noise with a tone per class, in two-channel .npy files of 100 MB."""
    noise = np.random.default_rng(0).standard_normal((12_500_000, 2), dtype=np.float32)
    tones = [
        np.sin(np.arange(len(noise)) * pitch, dtype=np.float32)[:, None] for pitch in (0.25, 1)
    ]
    for gigabytes in (1, 10):
        root = setup.fresh()
        os.environ["GEARZOO_CACHE"] = str(root / "cache")
        files = [Path(root, "data", "ab"[n % 2], f"{n}.npy") for n in range(10 * gigabytes)]
        for number, path in enumerate(files):
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, np.roll(noise, 999 * number, axis=0) + tones[number % 2])
        settings = [
            "data=recordings",
            f"data.root={root / 'data'}",
            "data.stride=2048",
            "model=wdcnn",
        ]
        settings += [
            "recipe.epochs=1",
            "repeats=1",
            "wandb.mode=disabled",
            f"output={root / 'run'}",
        ]
        for what, command in (
            ("First load, one epoch and test", gearzoo("train", *settings)),
            ("gearzoo predict", gearzoo("predict", root / "run", *files)),
        ):
            seconds, memory = watched(command)
            yield row(
                f"{what}, {gigabytes} GB", seconds, note=f"at most {max(memory):.0f} MB private"
            )
        shutil.rmtree(root)


def pruning(setup: Setup) -> Iterator[Row]:
    outcomes = []
    for extra in ([], ["early_terminate=null"]):
        output = setup.fresh()
        settings = [
            f"data.root={setup.root}",
            f"output={output}",
            "repeats=1",
            "wandb.mode=offline",
        ]
        seconds = timed(
            gearzoo("sweep", "eca_cn", *settings, f"trainer.accelerator={setup.device}", *extra)
        )[0]
        trials = list(csv.DictReader((output / "trials.csv").read_text().splitlines()))
        accuracy = api.compare([output / "winner"])[0]["mean"]
        outcomes.append((seconds, accuracy, sum(trial["state"] == "pruned" for trial in trials)))
    (seconds, accuracy, pruned), (whole, whole_accuracy, _) = outcomes
    note = f"{pruned} pruned; the winners test at {accuracy:.2%} and {whole_accuracy:.2%}"
    yield row("The 24-trial ECA-CN sweep, one seed a trial, against unpruned", seconds, whole, note)
