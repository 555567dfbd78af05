"""`gearzoo sweep`: a W&B sweep file, run locally by Optuna on a journal file."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypedDict

import optuna
import yaml
from optuna.trial import FrozenTrial, TrialState

from gearzoo.config import overrides as configs
from gearzoo.config.identity import identity_of
from gearzoo.config.overrides import Overrides, Settings
from gearzoo.config.schema import options_of, plain
from gearzoo.core.errors import StorageError
from gearzoo.core.files import begins_with, check_replaceable, digest, write_text, writing
from gearzoo.core.tables import Row, to_csv
from gearzoo.core.terminal import say
from gearzoo.data.factory import open_data
from gearzoo.experiments import ranking
from gearzoo.experiments.journal import open_study
from gearzoo.experiments.points import config_at, in_effect, untried
from gearzoo.experiments.sweep_checks import check_one_loss, check_options_used
from gearzoo.experiments.sweep_file import SEARCHES, SweepFile, SweepKeys, suggest
from gearzoo.runs.claim import claim, differences, output_folder, record_of
from gearzoo.runs.folder import Epoch, RunFolder
from gearzoo.runs.observer import Observer
from gearzoo.runs.records import Summary
from gearzoo.runs.run import Run
from gearzoo.runs.scheduler import Scheduler
from gearzoo.runs.train import run_seed
from gearzoo.runs.trial import Trial, validation_folds
from gearzoo.runs.wandb_content import table

_RESERVED = ("trial-*", "winner", ".winner", "best.yaml", "trials.csv", "journal.log")


class SweepOutcome(TypedDict):
    #: Best first.
    trials: list[Row]
    winner: Summary | None
    #: The path of the winner's config.
    config: str | None
    output: str


def sweep(file: str | Path, overrides: Overrides = ()) -> SweepOutcome:
    """Search on validation data, then test the winner once. The same call resumes.

    Args:
        file: A shipped sweep's name, or a file in W&B's format.
        overrides: Settings for every trial, or the file's own keys.

    Example:
        >>> outcome = gearzoo.sweep("eca_cn", ["data.root=phm2009", "run_cap=8"])
        >>> outcome["winner"]["metrics"]["test/accuracy"]["mean"]
    """
    path, given = configs.locate("sweep", file), configs.parse_overrides(overrides)
    # `method` is both the file's search and a run's way to train. Its value tells which.
    search = given.get("method", {}).get("name")
    if search in SEARCHES:
        del given["method"]["name"]
    own = {k: given.pop(k) for k in options_of(SweepKeys) if k in given and k != "method"}
    own |= {"method": search} if search in SEARCHES else {}
    tree = configs.read_yaml(path, interpolate=False)
    for key, value in own.items():
        tree[key] = (tree.get(key) or {}) | value if isinstance(value, dict) else value
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return _Search(SweepFile(tree), path, given).run()


@dataclass
class _Live:
    asked: optuna.Trial
    trial: Trial


class _Search(Observer):
    def __init__(self, file: SweepFile, path: Path, overrides: Settings) -> None:
        self.file, self.name = file, file.keys.name or path.stem
        self._config = partial(config_at, file=file, folder=path.parent, overrides=overrides)
        probes = [self._config(point) for point in file.probes()]
        self.base = probes[0]
        searched = {k: getattr(file.keys, k) for k in ("method", "metric", "early_terminate")}
        data = open_data(self.base.data)
        self.identity = identity_of(self.base, data.describe()["fingerprint"]) | {
            "repeats": self.base.repeats,
            "parameters": plain({**searched, **file.keys.parameters}),
            **({"validation_folds": n} if (n := self.base.validation_folds) > 1 else {}),
        }
        self.folder = output_folder(
            self.base.output, Path("runs", f"sweep-{path.stem}"), "sweep", self.identity
        )
        # A stored sweep keeps the rules that its trials were judged by.
        stored = (self.folder / "sweep.json").exists()
        self.former_rules = stored and "objective" not in record_of(self.folder, "sweep")
        self.objective = file.objective
        if self.former_rules and "name" not in (file.keys.metric or {}):
            self.objective = replace(file.objective, name="val/loss")
        if not self.former_rules:
            file.check_for_wandb(yaml.safe_load(path.read_bytes()))
            check_options_used(file)
        if self.objective.name == "val/loss":
            check_one_loss(file, probes, stored=self.former_rules)
        self.folds = validation_folds(self.base)
        if data.healthy_only and not self.folds and not data.labels(data.windows["val"]).any():
            say(
                "No fault validates, so the ranking cannot show which detector finds more. Mark "
                "some faulty recordings val, or hold out a condition."
            )
        self.live: dict[Run, _Live] = {}

    def run(self) -> SweepOutcome:
        with claim(
            self.folder, "sweep", self.identity, _RESERVED, objective=self.objective.name
        ) as record:
            check_replaceable(
                self.folder / "trials.csv", "a table of trials", begins_with("trial,state,")
            )
            self.title = f"{self.name}-{record['id'][:6]}"
            self.study = open_study(self.folder / "journal.log", self.objective.goal)
            #: Each trial's curve so far, lower being better.
            self.costs = {
                trial.number: [self.objective.cost(v) for v in trial.intermediate_values.values()]
                for trial in self.study.trials
            }
            ended = sum(trial.state.is_finished() for trial in self.study.trials)
            folds = max(1, len(self.folds))
            jobs = (max(0, self.file.trials - ended) * folds + 1) * self.base.repeats
            with (
                Scheduler(self.base, run_seed, jobs, self.folder) as scheduler,
                writing(self.folder),
            ):
                scheduler.observers.append(self)
                scheduler.finish(self._runs())
                trials = ranking.ranked(self.study.trials, self.objective)
                rows = [ranking.row_of(trial, self.objective) for trial in trials]
                write_text(self.folder / "trials.csv", to_csv(rows))
                winner = self._winner(trials[0]) if trials[0].state == TrialState.COMPLETE else None
                scheduler.finish([winner] if winner else [])
                fields = {"name": f"{self.title}-trials", "group": self.title, "job_type": "sweep"}
                scheduler.tracker.log(
                    [record["id"], rows], lambda: {"trials": table(rows)}, self.title, **fields
                )
        return {
            "trials": rows,
            "winner": winner.summary if winner else None,
            "config": str(self.folder / "best.yaml") if winner else None,
            "output": str(self.folder),
        }

    def epoch_ended(self, run: Run, seed: int, history: list[Epoch]) -> None:
        if not self.file.hyperband or run not in self.live or run.pruned:
            return
        live, name = self.live[run], self.objective.name
        rows = [row for row in live.trial.curve() if name in row]
        costs = self.costs.setdefault(live.asked.number, [])
        for row in rows[len(costs) :]:
            live.asked.report(row[name], epoch := int(row["epoch"]))
            costs.append(self.objective.cost(row[name]))
            if epoch < run.config.epochs and self.file.hyperband.stops(
                costs, list(self.costs.values())
            ):
                live.trial.prune()
                return

    def run_ended(self, run: Run) -> None:
        live = self.live.pop(run, None)
        if not live or not live.trial.finished:
            return
        asked, trial, name = live.asked, live.trial, self.objective.name
        if lasting := [failure for failure in trial.failures if not failure.transient]:
            self._fail(asked, lasting[0].reason)
        elif trial.failures:  # It stays open in the journal, as after a kill.
            asked.set_user_attr("reason", trial.failures[0].reason)
            say(
                f"{trial.name}: interrupted, {trial.failures[0].reason}. The same command tries "
                "it again."
            )
        elif any(each.failures for each in trial.runs):
            self.study.tell(asked, state=TrialState.PRUNED)
            say(f"{trial.name}: pruned")
        elif name not in (metrics := trial.statistics.summary()):
            self._fail(asked, f"it has no {name}, which needs a detector and faults marked val")
        else:
            asked.set_user_attr("std", metrics[name]["std"])
            for tie_break in ("loss", "nll"):
                asked.set_user_attr(tie_break, metrics[f"val/{tie_break}"]["mean"])
            self.study.tell(asked, metrics[name]["mean"])
            say(
                f"{trial.name}: mean {name} {metrics[name]['mean']:.5g} for "
                f"{asked.user_attrs['point']}"
            )

    def _runs(self) -> Iterator[Run]:
        interrupted = self.study.get_trials(states=[TrialState.RUNNING])
        tried = (t.user_attrs["point"] for t in self.study.trials if "point" in t.user_attrs)
        count, grid = len(self.study.trials), untried(self.file.grid(), tried)
        while interrupted or (count < self.file.trials and not self._reached_target()):
            self._seed_sampler(interrupted[0].number if interrupted else count)
            point = interrupted[0].user_attrs.get("point") if interrupted else None
            if self.file.keys.method == "grid" and not (point := point or next(grid, None)):
                return
            if interrupted:
                asked = optuna.Trial(self.study, interrupted.pop(0)._trial_id)
            else:
                asked, count = self.study.ask(), count + 1
            point = point or {k: suggest(asked, k, p) for k, p in self.file.parameters.items()}
            asked.set_user_attr("point", point := in_effect(point))
            name = f"trial-{asked.number}"
            try:
                config = replace(self._config(point), output=str(self.folder / name))
                trial = Trial.of(
                    config, name, self.title, f"{self.title}-{name}", held_out=not self.former_rules
                )
            except StorageError:
                raise
            except Exception as error:  # Values that the model cannot take fail their trial alone.
                self._fail(asked, str(error))
                continue
            self.live |= dict.fromkeys(trial.runs, _Live(asked, trial))
            yield from map(_with_room, trial.runs)

    def _seed_sampler(self, number: int) -> None:
        # A seed per trial: one for the whole sweep would repeat the first trials after a resume.
        seed, startup = (
            int(digest([self.base.seed, number])[:7], 16),
            min(10, self.file.trials // 3 + 1),
        )
        self.study.sampler = (
            optuna.samplers.TPESampler(seed=seed, n_startup_trials=startup)
            if self.file.keys.method == "bayes"
            else optuna.samplers.RandomSampler(seed)
        )

    def _reached_target(self) -> bool:
        objective = self.objective
        return objective.target is not None and any(
            objective.cost(trial.values[0]) <= objective.cost(objective.target)
            for trial in self.study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        )

    def _fail(self, asked: optuna.Trial, reason: str) -> None:
        asked.set_user_attr("reason", reason)
        self.study.tell(asked, state=TrialState.FAIL)
        say(f"trial-{asked.number}: FAILED, {reason}")

    def _winner(self, trial: FrozenTrial) -> Run:
        """The best trial's checkpoints, or a refit if it validated on held-out values."""
        config = self._config(trial.user_attrs["point"]).with_data(validate_on=None)
        configs.write_yaml(self.folder / "best.yaml", replace(config, output=None).to_settings())
        source, target = self.folder / f"trial-{trial.number}", self.folder / "winner"
        winner = _with_room(Run(replace(config, output=str(target)), "winner", study=self.title))
        reusable = (source / "run.json").exists() and not differences(
            source, "run", winner.identity
        )
        if reusable and not target.exists():
            shutil.copytree(source, self.folder / ".winner", dirs_exist_ok=True)
            RunFolder(self.folder / ".winner").stop_file.unlink(missing_ok=True)  # Came too late.
            (self.folder / ".winner").rename(target)
        return winner


def _with_room(run: Run) -> Run:
    """Move aside a folder of the run's name that another point has left."""
    path = run.folder.path
    if (path / "run.json").exists() and differences(path, "run", run.identity):
        path.rename(path.with_name(f"former-{path.name}-{record_of(path, 'run')['id'][:6]}"))
    return run
