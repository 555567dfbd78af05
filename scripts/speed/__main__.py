"""Run the speed benchmarks, and update their rows in docs/results/speed.csv.

Usage: python scripts/speed DIR [NAME ...], where DIR holds PHM 2009. Keep the machine idle.
"""

import argparse
import csv
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import references
import scaling
from measuring import Setup

from gearzoo.core.tables import to_csv

BENCHMARKS = {
    "expert": references.expert,
    "release": references.first_release,
    **{model: partial(references.textbook, model=model) for model in ("eca_cn", "cnn", "subcnn")},
    "minirocket": references.minirocket,
    "overhead": references.overhead,
    "loading": references.loading,
    "pruning": scaling.pruning,
    "main": scaling.main_job,
    "commands": scaling.commands,
    "jobs": scaling.trivial_jobs,
    "large": scaling.large_data,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=os.path.abspath)
    parser.add_argument("names", nargs="*", help=f"from {', '.join(BENCHMARKS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, help="for the textbook comparisons")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--aeon-python", default=sys.executable, help="a Python that has aeon")
    options = vars(parser.parse_args())
    names = options.pop("names") or list(BENCHMARKS)
    if strangers := set(names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark {min(strangers)}")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    path = Path(__file__).resolve().parents[2] / "docs/results/speed.csv"
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(**options, scratch=Path(scratch))
        for name in names:
            key = {"benchmark": name, "device": setup.device}
            rounds = 1 if BENCHMARKS[name] in vars(scaling).values() else setup.rounds
            rows = [key | found | {"rounds": rounds} for found in BENCHMARKS[name](setup)]
            print(to_csv(rows), flush=True)
            stored = csv.DictReader(path.read_text().splitlines()) if path.exists() else []
            rows += [old for old in stored if not key.items() <= old.items()]
            rows.sort(key=lambda found: list(BENCHMARKS).index(found["benchmark"]))
            path.write_text(to_csv(rows))


if __name__ == "__main__":
    main()
