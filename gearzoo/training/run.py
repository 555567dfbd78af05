"""A run: one config, repeated over seeds, in one folder."""

import platform
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from gearzoo.config import Tree, read_yaml, write_yaml
from gearzoo.errors import UserError
from gearzoo.files import atomic, digest, write_json
from gearzoo.registry import DATA, MODELS, code_digest
from gearzoo.training import settings
from gearzoo.training.building import build_model, open_data
from gearzoo.training.folder import FORMAT, Row, RunFolder, claim
from gearzoo.training.job import Job, pack_classes
from gearzoo.training.statistics import summarize

_LIBRARIES = (
    "gearzoo",
    "torch",
    "lightning",
    "torchmetrics",
    "numpy",
    "scipy",
    "scikit-learn",
    "wandb",
)
#: Where the data lies does not matter: its fingerprint says whether it is the same.
_DATA_LOCATION = ("root", "download", "mirror")


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _LIBRARIES}}


def identity(config: Tree) -> Tree:
    """The part of a config that decides a seed's numbers."""
    data = {key: value for key, value in config["data"].items() if key not in _DATA_LOCATION}
    classes = MODELS.get(config["model"]["name"]), DATA.get(config["data"]["name"])
    code = [code_digest(cls) for cls in classes]
    kept = {key: config[key] for key in ("model", "recipe", "trainer", "seed", "threads")}
    return {**kept, "data": data, "plugin_code": code}


@dataclass(eq=False)
class Run:
    """Creating one checks the data and the model, and writes nothing."""

    config: Tree
    name: str
    #: A sweep's trials are not tested.
    test: bool = True
    #: The W&B group, when several runs share one.
    group: str | None = None
    #: Where the run's folder goes when the config names no output.
    parent: Path = Path("runs")
    #: Why each failed seed failed.
    failures: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        data = open_data(self.config)
        self.data = data.describe()
        with torch.random.fork_rng([]):
            build_model(self.config, data.spec)
        self.identity = identity(self.config) | {"data_fingerprint": self.data["fingerprint"]}
        default = self.parent / f"{self.name}-{digest(self.identity)[:8]}"
        self.config = self.config | {"output": settings.absolute(self.config["output"] or default)}
        self.folder = RunFolder(Path(self.config["output"]))
        self.seeds = range(self.config["seed"], self.config["seed"] + self.config["repeats"])
        self._claim = ExitStack()

    def open(self) -> list[Job]:
        """Claim the folder, and return the jobs that are left to do."""
        reserved = ("config.yaml", "summary.json", "model.ckpt", "seed-*")
        self.id = self._claim.enter_context(claim(self.folder.path, "run", self.identity, reserved))
        if self.folder.config_file.exists():
            planned = read_yaml(self.folder.config_file)["repeats"]
            if planned > len(self.seeds):
                self.close()
                raise UserError(
                    f"'{self.folder.path}' has repeats={planned}, which can grow only. "
                    "Use that many, or set another output."
                )
        write_yaml(self.folder.config_file, self.config)
        classes, fingerprint = pack_classes(self.config), self.data["fingerprint"]
        return [
            Job(self.config, seed, self.folder, self.test, classes, fingerprint)
            for seed in self.seeds
            if not self.folder.seed(seed).is_done(tested=self.test)
        ]

    def close(self) -> None:
        self._claim.close()

    @property
    def epochs(self) -> int:
        return int(self.config["trainer"].get("max_epochs") or self.config["recipe"]["epochs"])

    @property
    def pruned(self) -> bool:
        return self.folder.stop_file.exists()

    def curve(self) -> list[Row]:
        """Each epoch's mean over the seeds that have begun, as far as all of them have come.

        A seed that stopped early stays at its last epoch's values.
        """
        folders = [self.folder.seed(seed) for seed in self.seeds if seed not in self.failures]
        begun = [(f.is_done(tested=False), f.history()) for f in folders if f.path.exists()]
        running = [len(history) for done, history in begun if not done]
        length = min(running) if running else max((len(history) for _, history in begun), default=0)
        curve = []
        for epoch in range(length):
            rows = [history[min(epoch, len(history) - 1)] for _, history in begun if history]
            means = {key: fmean(row[key] for row in rows if key in row) for key in rows[0]}
            curve.append(means | {"epoch": epoch + 1})
        return curve

    @cached_property
    def results(self) -> list[Tree]:
        """The results of the seeds that finished. Read it once all jobs have ended."""
        folders = [self.folder.seed(seed) for seed in self.seeds]
        return [folder.result() or {} for folder in folders if folder.is_done(tested=self.test)]

    @cached_property
    def summary(self) -> Tree:
        results = self.results
        summary: dict[str, Any] = {
            "format": FORMAT,
            "name": self.name,
            "model": self.config["model"]["name"],
            "seeds": [result["seed"] for result in results],
            "failed": {str(seed): reason for seed, reason in sorted(self.failures.items())},
            "metrics": summarize(result["metrics"] for result in results),
            "data": {"name": self.config["data"]["name"], **self.data},
            "versions": versions(),
            "output": str(self.folder.path),
        }
        if results:
            summary["best_seed"] = max(results, key=_validation_rank)["seed"]
            for key in ("parameters", "checkpoint_bytes", "train_seconds", "epochs"):
                summary[key] = fmean(result[key] for result in results)
            summary["device"] = results[0]["device"]
        if results and self.test:
            summary["confusion"] = np.sum([r["confusion"] for r in results], axis=0).tolist()
        return summary

    def finish(self) -> None:
        """Write the summary and `model.ckpt`, and let go of the folder."""
        if self.results:
            with atomic(self.folder.model) as partial:
                shutil.copyfile(self.folder.seed(self.summary["best_seed"]).best, partial)
        write_json(self.folder.summary_file, self.summary)
        self.close()


def _validation_rank(result: Tree) -> tuple[float, float]:
    return result["metrics"]["val/balanced_accuracy"], -result["metrics"]["val/loss"]
