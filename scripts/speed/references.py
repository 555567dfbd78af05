"""gearzoo against what a user would do instead, side by side on the same cores."""

import io
import json
import os
import shutil
import sys
import time
import zipfile
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest import mock

import numpy as np
import torch
from measuring import Row, Setup, row, seconds_of, timed

import gearzoo
from gearzoo.core.memory import keep_freed_memory

HERE = Path(__file__).parent
SEEDS, FIRST_RELEASE = 10, "e46d1d3"
#: Fills the cache, and compiles the package.
_WARM_UP = ("repeats=1", "trainer.max_steps=2")


def paper_data(setup: Setup, window: int = 2048) -> Any:
    return gearzoo.create_data("phm2009", root=setup.root, channels=[0], window=window)


def paper_settings(setup: Setup) -> list[str]:
    """ECA-CN on the same data, with AdamW as in the references."""
    return ["model=eca_cn", "data=phm2009", f"data.root={setup.root}", "data.channels=[0]"]


def prepare(setup: Setup, window: int) -> str:
    """The same signals, windows and clusters, for references that do not import gearzoo."""
    data = paper_data(setup, window)
    arrays = {
        split: np.stack(
            [
                data.corpus.offsets[w.recording] + w.start,
                w.slack * (split == "train"),
                data.labels(w),
            ],
            1,
        )
        for split, w in data.windows.items()
    }
    models = [gearzoo.create_model(name, data.spec) for name in ("eca_cn", "subcnn")]
    for model in models:
        model.fit_layers(data.fitting_loader())
    fitted = {"level": models[0].scale.level[0, 0], "boundaries": models[1].router.boundaries}
    path = setup.fresh() / "prepared.npz"
    np.savez(path, signal=data.corpus.samples.T, window=window, **arrays, **fitted)
    return str(path)


def expert(setup: Setup) -> Iterator[Row]:
    seeds, epochs = 4, setup.epochs or 20
    arguments = [prepare(setup, 2048), str(seeds), str(epochs)]
    length = [f"recipe.epochs={epochs}", f"recipe.patience={epochs}", f"repeats={seeds}"]
    what = f"Four eca_cn seeds of {epochs} epochs, whole command, against the expert's loop"
    yield _side_by_side(setup, what, length, ["expert.py", *arguments])


def first_release(setup: Setup) -> Iterator[Row]:
    """The same command, with each side's own default recipe."""
    archive, old = setup.fresh() / "release.tar", setup.fresh()
    timed(["git", "-C", str(HERE.parents[1]), "archive", FIRST_RELEASE, "-o", str(archive)])
    shutil.unpack_archive(archive, old, filter="data")

    def side(folder: Path) -> dict[str, float]:
        with chdir(folder):  # Python finds the package in the current folder first.
            setup.train("eca_cn_phm2009", f"data.root={setup.root}", *_WARM_UP)
            seconds, summary = setup.train("eca_cn_phm2009", f"data.root={setup.root}")
        return {"seconds": seconds, "accuracy": summary["metrics"]["test/accuracy"]["mean"]}

    one, other = setup.alternate(partial(side, HERE.parents[1]), partial(side, old))
    note = f"accuracy {one['accuracy']:.2%} against {other['accuracy']:.2%}"
    what = "Ten seeds of eca_cn_phm2009, whole command, against release 0.1.0"
    yield row(what, one["seconds"], other["seconds"], note)


def textbook(setup: Setup, model: str) -> Iterator[Row]:
    window, epochs = (2048, setup.epochs or 5) if model == "eca_cn" else (3600, setup.epochs or 2)
    arguments = [prepare(setup, window), model, str(SEEDS), str(epochs), setup.device]
    options = [f"model={model}", f"data.window={window}", f"repeats={SEEDS}"]
    options += [f"recipe.epochs={epochs}", f"recipe.patience={epochs}"]
    what = f"Ten {model} seeds of {epochs} epochs, whole command, against textbook"
    yield _side_by_side(setup, what, options, ["textbook.py", *arguments])


def _side_by_side(setup: Setup, what: str, options: list[str], script: list[str]) -> Row:
    def ours() -> dict[str, float]:
        seconds, summary = setup.train(*paper_settings(setup), *options)
        return {"seconds": seconds, "accuracy": summary["metrics"]["test/accuracy"]["mean"]}

    def theirs() -> dict[str, float]:
        seconds, printed = timed([sys.executable, str(HERE / script[0]), *script[1:]])
        return {"seconds": seconds, "accuracy": fmean(map(float, printed.split()))}

    one, other = setup.alternate(ours, theirs)
    note = f"accuracy {one['accuracy']:.2%} against {other['accuracy']:.2%}"
    return row(what, one["seconds"], other["seconds"], note)


def minirocket(setup: Setup) -> Iterator[Row]:
    prepared = prepare(setup, 2048)
    batches = [windows for windows, _ in paper_data(setup).test_dataloader()]
    seeds = iter(range(setup.rounds))

    def ours() -> dict[str, float]:
        seconds, summary = setup.train(
            "quick_phm2009", f"data.root={setup.root}", f"seed={next(seeds)}"
        )
        model = gearzoo.load_model(summary["output"])
        with torch.inference_mode():
            # As for MiniRocket, the first use, which compiles kernels, is not counted.
            _, predict = (
                seconds_of(lambda: [model.probabilities(batch) for batch in batches]) for _ in "12"
            )
        accuracy = summary["metrics"]["test/accuracy"]["mean"]
        return {"all": seconds, "fit": summary["train_seconds"], "accuracy": accuracy, **predict}

    def theirs() -> dict[str, float]:
        return json.loads(timed([setup.aeon_python, str(HERE / "minirocket.py"), prepared])[1])

    one, other = setup.alternate(ours, theirs)
    note = f"accuracy {one['accuracy']:.2%} against {other['accuracy']:.2%}"
    yield row(
        "quick_phm2009, whole command, against MiniRocket's fit", one["all"], other["fit"], note
    )
    yield row("quick_phm2009, training alone, against MiniRocket's fit", one["fit"], other["fit"])
    count = sum(map(len, batches))
    note = f"{count / one['seconds']:,.0f} against {count / other['predict']:,.0f} windows a second"
    yield row(
        f"Predicting {count} windows, against MiniRocket", one["seconds"], other["predict"], note
    )


def overhead(setup: Setup) -> Iterator[Row]:
    epochs, data = 6, paper_data(setup)

    def ours() -> dict[str, float]:
        # By difference, so that the checkpoint and the history of each epoch count too.
        options = [*paper_settings(setup), "repeats=1"]
        short, long = (
            setup.train(*options, f"recipe.epochs={n}")[1]["train_seconds"] for n in (1, 1 + epochs)
        )
        return {"seconds": (long - short) / epochs}

    def bare() -> dict[str, float]:
        keep_freed_memory()
        torch.set_num_threads(1)
        model = gearzoo.create_model("eca_cn", data.spec)
        model.fit_layers(data.fitting_loader())
        train, val = data.train_dataloader(), data.val_dataloader()
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, model.recipe.lr, epochs * len(train)
        )
        times = []
        for _ in range(epochs):
            start = time.perf_counter()
            model.train()
            for batch in train:
                optimizer.zero_grad()
                model.training_step(batch).backward()
                optimizer.step()
                schedule.step()
            with torch.inference_mode():
                model.eval()
                for batch in val:
                    model.step(*batch)
            times.append(time.perf_counter() - start)
        return {"seconds": median(times[1:])}

    threads = torch.get_num_threads()
    one, other = (side["seconds"] for side in setup.alternate(ours, bare))
    torch.set_num_threads(threads)
    note = f"{one / other:.3f} times the bare loop's time"
    yield row("One ECA-CN epoch with W&B on, against a bare loop", one, other, note)


def loading(setup: Setup) -> Iterator[Row]:
    texts = []
    for recording in paper_data(setup).table:
        texts.append(setup.fresh() / "recording.txt")
        content = recording.path.read_bytes()
        if zipfile.is_zipfile(recording.path):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                content = archive.read(archive.namelist()[0])
        texts[-1].write_bytes(content)

    def from_cache() -> float:
        data = gearzoo.create_data("phm2009", root=setup.root)
        data.describe()
        return float(data.corpus.tensor().sum())  # Every sample is read.

    def first_load() -> float:
        os.environ["GEARZOO_CACHE"] = str(setup.fresh())
        return from_cache()

    sides = first_load, from_cache, lambda: [np.loadtxt(text) for text in texts]
    with mock.patch.dict(os.environ):
        first, warm, other = setup.alternate(*(partial(seconds_of, side) for side in sides))
    what = "First load of 36 PHM 2009 recordings, against numpy.loadtxt"
    yield row(what, first["seconds"], other["seconds"], "from zips; loadtxt gets unpacked text")
    what = "The same from a warm cache, against parsing them again"
    yield row(what, warm["seconds"], other["seconds"])
