import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from gearzoo.config import overrides as config
from gearzoo.data.sets import two_stage
from gearzoo.experiments.benchmark import _cells
from tests.support import QUICK, epochs_begun, gearzoo, phm_folder
from tests.wandb_support import offline_runs

GRID = """
models: [svm, {name: tiny, label: "=1+1", recipe: {lr: 0.02}}]
protocols: [recording, speed]
"""


def test_a_grid_runs_every_fold_and_resumes_cell_by_cell(tiny):
    Path("grid.yaml").write_text(GRID)
    arguments = ["benchmark", "grid.yaml", *QUICK, tiny[1], "repeats=1", "output=out"]
    gearzoo(*arguments)
    rows = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))
    assert [(row["model"], row["holdout"]) for row in rows] == [
        (model, holdout) for model in ("svm", "'=1+1") for holdout in ("", "30", "40")
    ]
    folds = [100 * float(row["balanced_accuracy"]) for row in rows[1:3]]
    assert f"{sum(folds) / 2:.2f} | {min(folds):.2f} at" in Path("out/results.md").read_text()
    assert "simulated" in rows[0]["data"]
    shutil.rmtree(Path("out", rows[4]["folder"]))
    Path("epochs.log").unlink()
    gearzoo(*arguments, "wandb.mode=offline")
    assert len(epochs_begun()) == 2
    (table,) = [run for run in offline_runs("out") if run["name"].startswith("benchmark-grid")]
    assert table["summary"]["results"]["nrows"] == 6


@pytest.fixture(scope="module")
def whole_grid(tmp_path_factory):
    root = tmp_path_factory.mktemp("phm")
    savemat(root / two_stage.FILE_NAME, {"AccTimeDomain": np.zeros((3600, 936), "f4")})
    (root / "list.csv").write_text("file,label,rig,size\nlist.csv,a,1,7\nlist.csv,b,2,14")
    return phm_folder(root, speeds=range(30, 51, 5), loads=["Low", "High"], rows=8)


@pytest.mark.parametrize("name", config.shipped("benchmark"))
def test_shipped_benchmarks_expand_to_distinct_cells(name, whole_grid):
    tree = config.read_yaml(config.locate("benchmark", name))
    root = (
        whole_grid / "list.csv" if tree.get("data", {}).get("name") == "recordings" else whole_grid
    )
    cells = [str(cell) for cell in _cells(tree, {"data": {"root": str(root)}})]
    assert len(set(cells)) == len(cells) > 1
