"""The manual's commands, run as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np

from tests.support import invoke, knocks, manual_blocks


def commands(page):
    lines = "".join(manual_blocks(page, "sh")).splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("gearzoo ")]


def test_the_tutorial_prints_what_it_shows():
    exec(manual_blocks("tutorial.md", "python")[0], {})
    for command, shown in zip(commands("tutorial.md"), manual_blocks("tutorial.md", "text")):
        printed = invoke(*command).stdout
        assert set(re.findall("[A-Za-z_]+", shown)) <= set(re.findall("[A-Za-z_]+", printed))
    assert Path("model.onnx").exists()


def test_every_way_onto_a_new_machine():
    old, new = (
        {"healthy": 0, "inner": 5.4, "outer": 3.6},
        {"healthy": 0, "inner": 4.9, "outer": 3.1},
    )
    files = {f"new/{n}": (order, 1500) for n, order in enumerate(new.values())}
    for n in range(3):
        files |= {f"labelled/{label}/{n}": (order, 1800) for label, order in old.items()}
        files |= {f"few/{label}/0": (order, 1500) for label, order in new.items()}
        files[f"baseline/{n}"] = 0, 1500
    for seed, (name, machine) in enumerate(files.items()):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        np.save(name, knocks(*machine, seconds=5, seed=seed))
    quick = ["repeats=1", "jobs=0", "recipe.epochs=1", "data.stride=2048", "wandb.mode=disabled"]
    said = {}
    for command in commands("new-machine.md"):
        more = quick * (command[0] == "train") + ["method.steps=4"] * (
            "method=self_training" in command
        )
        said[command[1]] = invoke(*command, *more).stdout
    assert re.findall(r"npy\s+(\w+)", said["by_order"]) == list(new)
    assert re.findall(r"npy\s+(\w+)", said["watch"]) == ["healthy", "anomalous", "anomalous"]
    assert Path("frozen/model.ckpt").exists()
