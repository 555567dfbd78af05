"""A run: one config, repeated over seeds, in one folder."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import torch

from gearzoo.config.identity import identity_of
from gearzoo.config.overrides import Settings, read_yaml, write_yaml
from gearzoo.config.run import RunConfig, WandbSettings
from gearzoo.core.errors import UserError
from gearzoo.core.files import write_json
from gearzoo.data.factory import open_data
from gearzoo.data.narration import narrate
from gearzoo.models.factory import build_model
from gearzoo.runs import by_file
from gearzoo.runs.claim import claim, output_folder
from gearzoo.runs.folder import RunFolder
from gearzoo.runs.job import Failure, Job, pack_classes
from gearzoo.runs.records import FORMAT, FileResult, SeedResult, Summary
from gearzoo.runs.summary import best_seed, over_seeds, over_test, shared_versions
from gearzoo.training.extensions import build_callbacks, build_loggers
from gearzoo.training.fit import methods_of

_log = logging.getLogger(__name__)
_RESERVED = ("config.yaml", "summary.json", "files.csv", "model.ckpt", "pruned", "seed-*")


@dataclass(eq=False)
class Run:
    """Creating one checks the data and the model, and writes nothing."""

    config: RunConfig
    name: str
    #: A sweep's trials are not tested.
    test: bool = True
    #: The W&B group, when several runs share one.
    group: str | None = None
    #: The sweep, benchmark or set of folds that it belongs to.
    study: str | None = None
    #: Where the run's folder goes when the config names no output.
    parent: Path = Path("runs")
    failures: dict[int, Failure] = field(default_factory=dict)
    finished: bool = False
    #: Set on a pruned trial's runs, which may have no folder yet.
    abandoned: bool = False

    def __post_init__(self) -> None:
        data = open_data(self.config.data)
        self.data, self.narration = data.describe(), narrate(data)
        self._listing = by_file.Listing.of(data)
        with torch.random.fork_rng([]):
            model = build_model(self.config, data.spec)
        for method in methods_of(self.config):
            method.check(model, data)
        self._names_components = hasattr(model, "component_probabilities")
        self.identity = identity_of(self.config, self.data["fingerprint"])
        if kinematics := data.serve(model.spec, model.required_orders):
            model.check_speeds(min(shaft.mean_rpm for shaft in kinematics.shafts))
            self.identity |= {"kinematics_fingerprint": kinematics.fingerprint}
        path = output_folder(self.config.output, self.parent / self.name, "run", self.identity)
        self.config, self.folder = replace(self.config, output=str(path)), RunFolder(path)
        build_callbacks(self.config, path)
        build_loggers(self.config, path)
        self._claim = ExitStack()

    def open(self) -> list[Job]:
        """Claim the folder, and return the jobs that are left to do."""
        with ExitStack() as stack:
            self.id = stack.enter_context(claim(self.folder.path, "run", self.identity, _RESERVED))[
                "id"
            ]
            self._check_repeats(stored := self._stored_config())
            former = {
                k: v for k, v in stored.get("wandb", {}).items() if k in ("project", "entity")
            }
            #: Where W&B was given this folder's runs before.
            self.earlier_destination = stored and WandbSettings("disabled", **former).destination
            by_file.check_replaceable(self.folder.files_table)
            write_yaml(self.folder.config_file, self.config.to_settings())
            for seed in self.config.seeds:
                self._take_stock(seed)
            self._claim = stack.pop_all()
        classes, fingerprint = pack_classes(self.config), self.data["fingerprint"]
        return [
            Job(self.config, seed, self.folder, self.test, classes, fingerprint)
            for seed in self.config.seeds
            if not self.folder.seed(seed).is_done(tested=self.test)
        ]

    def close(self) -> None:
        self._claim.close()

    def finish(self) -> None:
        """Write the summary, `files.csv` and `model.ckpt`, and let go of the folder."""
        with self._claim:
            if self.results:
                self.folder.publish(best_seed(self.results))
            if self.results and self.test:
                by_file.write(self.folder.files_table, self.files)
            write_json(self.folder.summary_file, self.summary)
        self.finished = True

    @property
    def pruned(self) -> bool:
        return self.abandoned or self.folder.stop_file.exists()

    # Read these once all jobs have ended.

    @cached_property
    def results(self) -> list[SeedResult]:
        folders = [self.folder.seed(seed) for seed in self.config.seeds]
        return [folder.result() for folder in folders if folder.is_done(tested=self.test)]

    @cached_property
    def files(self) -> list[FileResult]:
        tests = {r["seed"]: self.folder.seed(r["seed"]) for r in self.results if self.test}
        return self._listing.results(tests, best_seed(self.results)) if tests else []

    @cached_property
    def summary(self) -> Summary:
        summary: Summary = {
            "format": FORMAT,
            "name": self.name,
            "model": self.config.model.name,
            "seeds": [result["seed"] for result in self.results],
            "failed": {str(seed): found.reason for seed, found in sorted(self.failures.items())},
            "metrics": {},
            "data": {"name": self.config.data.name, **self.data},
            "versions": shared_versions(self.results),
            "output": str(self.folder.path),
            "names_components": self._names_components,
        }
        if self.config.method:
            summary["method"] = self.config.method.name
        if self.results:
            summary = over_seeds(summary, self.results)
        return over_test(summary, self.folder, self.results, self.files) if self.files else summary

    def _stored_config(self) -> Settings:
        path = self.folder.config_file
        return read_yaml(path, interpolate=False) if path.exists() else {}

    def _check_repeats(self, stored: Settings) -> None:
        if isinstance(planned := stored.get("repeats"), int) and planned > self.config.repeats:
            raise UserError(
                f"'{self.folder.path}' has repeats={planned}, which can grow only. "
                "Use that many, or set another output."
            )

    def _take_stock(self, seed: int) -> None:
        folder = self.folder.seed(seed)
        for path in folder.drop_damaged():
            _log.warning("%s is damaged, and is made again.", path)
            if path == folder.best:
                self.folder.restore(seed)
        if folder.is_trained and "versions" not in (result := folder.result()):
            # Release 0.1.0 kept them in the summary alone, which is about to be rewritten.
            earlier = self.folder.earlier_summary()
            known = earlier["versions"] if earlier and seed in earlier["seeds"] else {}
            write_json(folder.result_file, result | {"versions": known})
