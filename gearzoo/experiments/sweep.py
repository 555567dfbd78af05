"""`gearzoo sweep`: a W&B sweep file, run locally by Optuna on a journal file."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

from gearzoo import config as configs
from gearzoo.config import Overrides, Tree
from gearzoo.errors import UserError
from gearzoo.experiments.sweep_file import SweepFile, SweepKeys, suggest
from gearzoo.files import digest, read_json, write_text
from gearzoo.options import options_of, plain
from gearzoo.tables import to_csv
from gearzoo.training import settings
from gearzoo.training.building import open_data
from gearzoo.training.folder import RunFolder, claim
from gearzoo.training.progress import say
from gearzoo.training.run import Run, identity
from gearzoo.training.runner import Runner
from gearzoo.training.wandb_session import table


def sweep(file: str | Path, overrides: Overrides = ()) -> Tree:
    """Search on validation data, then test the winner once. The same call resumes.

    Returns `trials` (best first), the `winner`'s summary and the path of its `config`.
    """
    path, given = configs.locate("sweep", file), configs.parse_overrides(overrides)
    own = {key: given.pop(key) for key in options_of(SweepKeys) if key in given}
    tree = configs.read_yaml(path, interpolate=False)
    for key, value in own.items():
        tree[key] = (tree.get(key) or {}) | value if isinstance(value, dict) else value
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return _Search(SweepFile(tree), path, given).run()


class _HeldLock:
    """The folder's lock covers the journal, whose own lock file would outlive a kill."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


class _Search:
    def __init__(self, file: SweepFile, path: Path, overrides: Tree) -> None:
        self.file, self.overrides = file, overrides
        self.experiment = file.experiment
        if file.experiment and not Path(file.experiment).exists():
            beside = path.parent / file.experiment
            self.experiment = str(beside) if beside.suffix and beside.is_file() else file.experiment
        self.base, *_ = [self._config(point) for point in file.probes()]
        self.first_check = file.hyperband.first_check if file.hyperband else None
        searched = {k: getattr(file.keys, k) for k in ("method", "metric", "early_terminate")}
        self.identity = identity(self.base) | {
            "data_fingerprint": open_data(self.base).describe()["fingerprint"],
            "repeats": self.base["repeats"],
            "parameters": plain({**searched, **file.keys.parameters}),
        }
        default = Path("runs", f"sweep-{path.stem}-{digest(self.identity)[:8]}")
        self.folder = Path(settings.absolute(self.base["output"] or default))
        self.name = file.keys.name or path.stem
        self.live: dict[Run, tuple[optuna.Trial, int]] = {}

    def run(self) -> Tree:
        with claim(self.folder, "sweep", self.identity, ("trial-*", "winner", "best.yaml")) as key:
            self.group = f"{self.name}-{key[:6]}"
            self.study = self._open_study()
            ended = len([trial for trial in self.study.trials if trial.state.is_finished()])
            jobs = (max(0, self.file.trials - ended) + 1) * self.base["repeats"]
            with Runner(self.base, jobs, self.folder) as runner:
                for run in runner.drive(self._trials(), self._consider_pruning):
                    self._record(run)
                ranked = sorted(self.study.trials, key=self._rank)
                rows = [self._row(trial) for trial in ranked]
                write_text(self.folder / "trials.csv", to_csv(rows))
                winner = None
                if ranked[0].state == TrialState.COMPLETE:
                    (tested,) = runner.drive([self._winner(ranked[0])])
                    winner = tested.summary
                runner.tracker.log(
                    [key, len(rows)],
                    lambda: {"trials": table(rows)},
                    name=f"{self.name}-trials",
                    group=self.group,
                    job_type="sweep",
                )
        config = str(self.folder / "best.yaml") if winner else None
        return {"trials": rows, "winner": winner, "config": config, "output": str(self.folder)}

    def _config(self, point: Tree) -> Tree:
        place = {f"wandb.{key}": getattr(self.file.keys, key) for key in ("project", "entity")}
        place = {key: value for key, value in place.items() if value}
        layers = place, self.file.settings, self.overrides, point
        return settings.resolve(configs.load(self.experiment, *layers))

    def _open_study(self) -> optuna.Study:
        journal = self.folder / "journal.log"
        if journal.exists() and not (content := journal.read_bytes()).endswith(b"\n"):
            write_text(journal, content[: content.rfind(b"\n") + 1].decode())  # A torn last line.
        lock: Any = _HeldLock()
        pruner: optuna.pruners.BasePruner = optuna.pruners.NopPruner()
        if self.file.hyperband and self.first_check:
            pruner = optuna.pruners.SuccessiveHalvingPruner(
                self.first_check, self.file.hyperband.eta
            )
        return optuna.create_study(
            storage=optuna.storages.JournalStorage(JournalFileBackend(str(journal), lock)),
            study_name="sweep",
            direction=self.file.objective.goal,
            pruner=pruner,
            load_if_exists=True,
        )

    def _trials(self) -> Iterator[Run]:
        interrupted = self.study.get_trials(states=[TrialState.RUNNING])
        count = len(self.study.trials)
        while interrupted or (count < self.file.trials and not self._reached_target()):
            self._seed_sampler(interrupted[0].number if interrupted else count)
            reported = len(interrupted[0].intermediate_values) if interrupted else 0
            if interrupted:
                trial = optuna.Trial(self.study, interrupted.pop(0)._trial_id)
            else:
                trial, count = self.study.ask(), count + 1
            if self.file.keys.method == "grid":
                point = self.file.grid_point(trial.number)
            else:
                point = {key: suggest(trial, key, p) for key, p in self.file.parameters.items()}
            trial.set_user_attr("point", point)
            name = f"trial-{trial.number}"
            try:
                config = self._config(point) | {"output": str(self.folder / name)}
                run = Run(config, name, test=False, group=self.group)
            except Exception as error:  # Values that the model cannot take fail their trial alone.
                self._fail(trial, str(error))
                continue
            self.live[run] = trial, reported
            yield run

    def _seed_sampler(self, number: int) -> None:
        # A seed per trial: one for the whole sweep would repeat the first trials after a resume.
        seed = int(digest([self.base["seed"], number])[:7], 16)
        self.study.sampler = (
            optuna.samplers.TPESampler(
                seed=seed, n_startup_trials=min(10, self.file.trials // 3 + 1)
            )
            if self.file.keys.method == "bayes"
            else optuna.samplers.RandomSampler(seed)
        )

    def _reached_target(self) -> bool:
        objective = self.file.objective
        return objective.target is not None and any(
            objective.cost(trial.values[0]) <= objective.cost(objective.target)
            for trial in self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        )

    def _consider_pruning(self, run: Run) -> None:
        if not self.file.hyperband or run.pruned:
            return
        (trial, reported), objective = self.live[run], self.file.objective
        rows = [row for row in run.curve() if objective.name in row]
        values = [row[objective.name] for row in rows]
        for index in range(reported, len(rows)):
            best = min(values[: index + 1], key=objective.cost)
            trial.report(
                values[index] if self.file.hyperband.strict else best, int(rows[index]["epoch"])
            )
            self.live[run] = trial, index + 1
            if trial.should_prune() and rows[index]["epoch"] < run.epochs:
                run.folder.stop_file.touch()
                return

    def _record(self, run: Run) -> None:
        trial = self.live.pop(run)[0]
        if reasons := [reason for reason in run.failures.values() if reason != "pruned"]:
            self._fail(trial, reasons[0])
        elif run.failures:
            self.study.tell(trial, state=TrialState.PRUNED)
            say(f"{run.name}: pruned")
        else:
            metrics, name = run.summary["metrics"], self.file.objective.name
            trial.set_user_attr("std", metrics[name]["std"])
            trial.set_user_attr("loss", metrics["val/loss"]["mean"])
            self.study.tell(trial, metrics[name]["mean"])
            point = trial.user_attrs["point"]
            say(f"{run.name}: mean {name} {metrics[name]['mean']:.5g} for {point}")

    def _fail(self, trial: optuna.Trial, reason: str) -> None:
        trial.set_user_attr("reason", reason)
        self.study.tell(trial, state=TrialState.FAIL)
        say(f"trial-{trial.number}: FAILED, {reason}")

    def _rank(self, trial: FrozenTrial) -> tuple[float, ...]:
        if trial.state != TrialState.COMPLETE:
            return 1, trial.state == TrialState.FAIL, trial.number
        return 0, self.file.objective.cost(trial.values[0]), trial.user_attrs["loss"]

    def _row(self, trial: FrozenTrial) -> Tree:
        complete = trial.state == TrialState.COMPLETE
        point = {
            k: str(v) if isinstance(v, list | dict) else v
            for k, v in trial.user_attrs["point"].items()
        }
        return {
            "trial": trial.number,
            "state": "failed" if trial.state == TrialState.FAIL else trial.state.name.lower(),
            self.file.objective.name: trial.values[0] if complete else None,
            "std": trial.user_attrs.get("std"),
            **point,
            **({"reason": trial.user_attrs["reason"]} if "reason" in trial.user_attrs else {}),
        }

    def _winner(self, trial: FrozenTrial) -> Run:
        """A copy of the best trial, whose checkpoints are then tested without training again."""
        source, target = self.folder / f"trial-{trial.number}", self.folder / "winner"
        if not (source / "run.json").exists():
            raise UserError(f"The winning trial's folder '{source}' is gone. Set another output.")
        if target.exists() and read_json(target / "run.json") != read_json(source / "run.json"):
            target.rename(self.folder / f"former-winner-{read_json(target / 'run.json')['id'][:6]}")
        if not target.exists():
            shutil.copytree(source, self.folder / ".winner", dirs_exist_ok=True)
            RunFolder(self.folder / ".winner").stop_file.unlink(missing_ok=True)  # Came too late.
            (self.folder / ".winner").rename(target)
        config = self._config(trial.user_attrs["point"])
        configs.write_yaml(self.folder / "best.yaml", config | {"output": None})
        return Run(config | {"output": str(target)}, "winner", group=self.group)
