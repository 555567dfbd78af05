"""Running the real command, and making small files in real layouts."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from http.server import ThreadingHTTPServer
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.signal import lfilter

from gearzoo import VibrationData
from gearzoo.cli import main

QUICK = [
    "data=simulated",
    "data.seconds=0.5",
    "data.speeds=[30,40]",
    "data.loads=[high]",
    "data.window=2048",
    "data.stride=128",
    "recipe.epochs=2",
    "repeats=2",
    "wandb.mode=disabled",
]
TINY_PLUGIN = '''
import os
import time
from pathlib import Path

import gearzoo
from torch import nn


@gearzoo.register_model("tiny")
class Tiny(gearzoo.Classifier):
    """One wide convolution and a linear head."""

    def __init__(
        self, spec: gearzoo.DataSpec, width: int = 8, trouble: str = "", pause: float = 0
    ) -> None:
        super().__init__(spec)
        self.save_hyperparameters()
        self.trouble, self.pause = trouble, pause
        self.net = nn.Sequential(
            nn.Conv1d(spec.channels, width, 32, stride=32), nn.ReLU(), nn.Dropout(0.1),
            nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(width, spec.num_classes),
        )

    def on_train_epoch_start(self):
        time.sleep(self.pause)
        with open(Path(__file__).with_name("epochs.log"), "a") as log:
            print(self.provenance["seed"], self.current_epoch, os.getpid(), file=log)
        if self.provenance["seed"] == 1 and self.trouble == "nan":
            self.net[0].weight.data.fill_(float("nan"))
        if self.provenance["seed"] == 1 and self.trouble == "crash":
            os.kill(os.getpid(), 9)
        if self.trouble == "full disk" and Path(__file__).with_name("disk is full").exists():
            raise OSError(28, "No space left on device")
        if self.trouble == "break":
            breakpoint()
'''


def command(*arguments):
    return [sys.executable, "-m", "gearzoo", *map(str, arguments)]


def gearzoo(*arguments, status=0, **environment):
    """The command in a process of its own."""
    result = subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def invoke(*arguments, status=0):
    """The command's entry point in this process, which saves seconds of imports."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["gearzoo", *map(str, arguments)]),
        mock.patch.object(signal, "signal"),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    assert code == status, out.getvalue() + err.getvalue()
    return subprocess.CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def refusal(*arguments):
    return invoke(*arguments, status=2).stderr


@contextmanager
def started(*arguments):
    """A running process, whose whole group is killed afterwards."""
    process = subprocess.Popen(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


@contextmanager
def serving(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def read(path):
    return json.loads(Path(path).read_text())


def epochs_begun():
    """(seed, epoch, pid) for every epoch that the tiny plug-in has begun."""
    log = Path("epochs.log")
    return (
        [tuple(map(int, line.split())) for line in log.read_text().splitlines()]
        if log.exists()
        else []
    )


def vibration(samples=4000, channels=2, tone=0.05, seed=0):
    rng = np.random.default_rng(seed)
    wave = np.sin(2 * np.pi * (tone * np.arange(samples)[:, None] + rng.random(channels)))
    return (wave + 0.3 * rng.standard_normal((samples, channels))).round(5)


def class_folders(root, counts, samples=4000, seed=0):
    for number, (label, count) in enumerate(counts.items()):
        (root / label).mkdir(parents=True)
        for index in range(count):
            values = vibration(samples, tone=0.03 + 0.1 * number, seed=seed + 100 * number + index)
            np.save(root / label / f"{index}.npy", values)
    return root


def phm_text(case, seed, rows):
    values = np.c_[vibration(rows, tone=0.04 * case, seed=seed), 5.0 * (np.arange(rows) % 20 < 10)]
    return "".join("".join(f"{value:16.7e}" for value in row) + "\r\n" for row in values).encode()


def phm_folder(root, layout="zip", gear="helical", speeds=(30,), loads=("Low",), rows=1500):
    cases = range(1, 7 if gear == "helical" else 9)
    for seed, (case, speed, load, repeat) in enumerate(product(cases, speeds, loads, (1, 2))):
        name = f"{gear} {case}_{speed}hz_{load}_{repeat}"
        folder = root / f"{gear} {case}" / (name if layout == "folder" else "")
        folder.mkdir(parents=True, exist_ok=True)
        if layout == "zip":
            with zipfile.ZipFile(folder / f"{name}.zip", "w") as archive:
                archive.writestr(f"{name}.txt", phm_text(case, seed, rows))
        else:
            (folder / f"{name}.txt").write_bytes(phm_text(case, seed, rows))
    return root


def table_of(rows, base=VibrationData, **options):
    """A dataset of these recordings."""

    class Table(base):
        def recordings(self):
            return rows

    return Table(**options)


def knocks(order, rpm, rate=8000, seconds=3, resonance=2500, level=1.0, seed=0):
    """A simulated bearing, which knocks `order` times a turn with some jitter, or never."""
    rng, samples = np.random.default_rng(seed), round(rate * seconds)
    signal = lfilter([1], [1, -0.6], rng.normal(size=samples))
    if order:
        times = (
            np.cumsum(rng.normal(1, 0.005, round(seconds * order * rpm / 50))) * 60 / (order * rpm)
        )
        strikes = np.bincount((times * rate).astype(int), minlength=samples)[:samples]
        ring = np.exp(-np.arange(40) / 6) * np.sin(2 * np.pi * resonance / rate * np.arange(40))
        signal += 7 * np.convolve(strikes, ring)[:samples]
    return level * signal


def manual_blocks(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    return [block.partition("```")[0] for block in text.split(f"```{language}\n")[1:]]
