"""Write one release's stored-format fixtures, from simulated data.

In a checkout of that release, run: python write.py format-N.tar.xz
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import gearzoo
from gearzoo.models.checkpoint import save_model

DATA = ["data=simulated", "data.seconds=0.5", "data.speeds=[30,40]", "data.loads=[high]"]
COMMON = [*DATA, "data.stride=512", "wandb.mode=disabled"]
CAPSULES = {"widths": [8, 8, 8, 8], "capsule_types": 2}
SIZES = {
    "anomaly": {},
    "ordernet": {"max_windows": 64, "lines": 1024},
    "bilstm": {"width": 8},
    "cn_gelu": CAPSULES,
    "cnn": {"hidden": 8},
    "eca_cn": CAPSULES,
    "eca_cn_relu": CAPSULES,
    "fft_cnn": {"width": 4, "segment": 128},
    "fnn": {"bands": 16, "hidden": 8},
    "gearnet": {"low_width": 8, "high_width": 8, "segment": 128},
    "inception_time": {"width": 4, "blocks": 1},
    "random_forest": {"trees": 5, "segment": 128},
    "resnet1d": {"width": 4},
    "subcnn": {"hidden": 8, "clusters": 2},
    "svm": {"bands": 16},
    "wdcnn": {"width": 4, "hidden": 8},
    "wt_mlcnn": {"width": 4, "level": 3},
}
SMALL = ["model=wdcnn", "model.width=4", "model.hidden=8"]
SWEEP = """method: bayes
run_cap: 3
command: [gearzoo, train, "${args}"]
parameters:
  recipe.lr: {distribution: log_uniform_values, min: 0.001, max: 0.1}
"""
COMMANDS = {
    "finished": ["train", *COMMON, *SMALL, "recipe.epochs=3", "repeats=2"],
    "interrupted": ["train", *COMMON, *SMALL, "recipe.epochs=12", "repeats=1"],
    "folds": ["train", *COMMON, *SMALL, "recipe.epochs=1", "repeats=1", "data.protocol=speed"],
    "sweep": ["sweep", "sweep.yaml", *COMMON, *SMALL, "recipe.epochs=2", "repeats=1"],
    "benchmark": ["benchmark", "grid.yaml", *COMMON, "recipe.epochs=2", "repeats=1"],
}
GRID = "models: [{name: fnn, bands: 16, hidden: 8}]\nprotocols: [recording, speed]\n"


def inputs_for(model, windows):
    if model.required_orders is None:
        return [windows]
    orders = torch.linspace(1, 4, len(model.spec.orders)).repeat(len(windows), 1)
    return [windows, torch.full((len(windows),), 2400.0), orders]


def write_models(scratch):
    table = gearzoo.create_data("simulated", seconds=0.5, speeds=[35], loads=["high"]).table
    windows = torch.tensor(np.stack([row.signal[:2, :2048] for row in table[::2]]))
    expected = {"windows": windows.numpy()}
    for name in gearzoo.list_models():
        options = [f"model.{key}={json.dumps(value)}" for key, value in SIZES[name].items()]
        options += ["data.window=2048", "data.speeds=[40,50]"] * (name in ("anomaly", "ordernet"))
        settings = [f"model={name}", *options, "recipe.epochs=3", "repeats=1"]
        gearzoo.train(None, [*COMMON, *settings, f"output={scratch / name}"])
        model = gearzoo.load_model(scratch / name)
        for weight in model.parameters():
            # Layers of a fixed size repeat their first values, so that the archive stays small.
            if weight.numel() > 8000:
                values = weight.data.flatten()[torch.arange(weight.numel()) % 1009]
                weight.data.copy_(values.view(weight.shape))
        save_model(model, Path("models", f"{name}.ckpt"))
        inputs = inputs_for(model, windows)
        with torch.no_grad():
            expected[f"{name}/scores"] = model(*inputs).numpy()
            expected[f"{name}/probabilities"] = model.probabilities(*inputs).numpy()
            expected[f"{name}/familiarity"] = model.familiarity(windows).numpy()
    np.savez("expected.npz", **expected)


def write_column_models(scratch):
    """Models of users' files in which a speed and a tachometer stand before the sensors."""
    rng, expected = np.random.default_rng(0), {}
    table = gearzoo.create_data("simulated", seconds=0.1, speeds=[30], loads=["high"]).table
    for number, row in enumerate(table[:4]):
        x, y, tachometer = row.signal
        columns = np.c_[np.arange(len(x)) / 2e4, rng.normal(1800, 1, len(x)), tachometer, x, y]
        for kind, header in (("named", "time,rpm,tach,x,y"), ("bare", "")):
            path = Path("files", kind, row.label, f"{number}.csv")
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(path, columns, "%.5f", ",", header=header, comments="")
    for kind in ("named", "bare"):
        for title, channels in (("all", "null"), ("x", "[2]")):
            name, root = f"{kind}-{title}", Path("files", kind)
            data = ["data=recordings", f"data.root={root}", f"data.channels={channels}"]
            settings = ["model=svm", "model.bands=8", "data.window=256", "data.stride=64"]
            quiet = ["repeats=1", "wandb.mode=disabled", f"output={scratch / name}"]
            gearzoo.train(None, [*data, *settings, *quiet])
            save_model(gearzoo.load_model(scratch / name), Path("columns", f"{name}.ckpt"))
            expected[name] = gearzoo.predict(scratch / name, sorted(root.rglob("*.csv")))
    long = ["model=svm", "model.bands=8", "data.window=8192", "data.seconds=2", "repeats=1"]
    gearzoo.train(None, [*COMMON, *long, "data.stride=8192", f"output={scratch / 'long'}"])
    save_model(gearzoo.load_model(scratch / "long"), Path("columns", "long.ckpt"))
    np.save("files/long.npy", gearzoo.create_data("simulated", seconds=0.5).table[0].signal)
    expected["long"] = gearzoo.predict(scratch / "long", "files/long.npy")
    Path("columns/expected.json").write_text(json.dumps(expected, indent=1))


def write_folders():
    Path("sweep.yaml").write_text(SWEEP)
    Path("grid.yaml").write_text(GRID)
    folders = {}
    for kind, arguments in COMMANDS.items():
        before = set(Path().glob("runs/*"))
        process = subprocess.Popen([sys.executable, "-m", "gearzoo", *arguments])
        while kind == "interrupted" and not list(Path().glob("runs/*/seed-0/last.ckpt")):
            time.sleep(0.001)
        if kind == "interrupted":
            subprocess.run(["pkill", "-9", "-P", str(process.pid)])
            process.kill()
        process.wait()
        (folder,) = set(Path().glob("runs/*")) - before
        folders[kind] = {"command": arguments, "folder": str(folder)}
    Path("folders.json").write_text(json.dumps(folders, indent=1))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as scratch:
        os.chdir(home)
        write_models(Path(scratch))
        write_column_models(Path(scratch))
        write_folders()
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(".")
