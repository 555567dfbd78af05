"""Give every baseline the same tuning: a grid of six trials of one seed, judged on validation.

Usage: python scripts/tune_baselines.py data.root=DIR
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml

import gearzoo
from gearzoo.core.tables import to_csv

RATES = {"recipe.lr": [0.001, 0.003, 0.01]}
GRIDS: dict[str, dict[str, list[Any]]] = {
    "svm": {"model.c": [1, 10, 100], "model.bands": [128, 512]},
    "fnn": RATES | {"model.bands": [128, 512]},
    "fft_cnn": RATES | {"model.segment": [1024, 2048]},
    "random_forest": {"model.tried_features": [0.5, 1, 2], "model.segment": [1024, 2048]},
    "wt_mlcnn": RATES | {"model.level": [4, 5]},
    "wdcnn": RATES | {"model.width": [16, 32]},
    "bilstm": RATES | {"model.width": [48, 96]},
    "resnet1d": RATES | {"model.stem_stride": [8, 16]},
    "inception_time": RATES | {"model.blocks": [1, 2]},
}


def main() -> None:
    rows = []
    for model, grid in GRIDS.items():
        sweep = {
            "method": "grid",
            "metric": {"name": "val/balanced_accuracy", "goal": "maximize"},
            "command": ["gearzoo", "train", "eca_cn_phm2009", f"model={model}", "repeats=1"],
            "parameters": {key: {"values": values} for key, values in grid.items()},
        }
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"tune-{model}.yaml")
            path.write_text(yaml.safe_dump(sweep))
            trials = gearzoo.sweep(path, sys.argv[1:])["trials"]
        rows += [
            {
                "model": model,
                "rank": rank,
                "settings": " ".join(f"{key}={trial[key]}" for key in grid),
                "val_balanced_accuracy": round(trial["val/balanced_accuracy"], 5),
            }
            for rank, trial in enumerate(trials, 1)
        ]
    (Path(__file__).parents[1] / "docs/results/tuning.csv").write_text(to_csv(rows))


if __name__ == "__main__":
    main()
