"""`gearzoo train`: every seed of a config, in every fold that it leaves open."""

from dataclasses import replace
from pathlib import Path

from gearzoo.config.overrides import Overrides
from gearzoo.config.run import RunConfig
from gearzoo.config.swept import for_trial
from gearzoo.config.trainer import ranks, scoring_device
from gearzoo.data.module import VibrationData
from gearzoo.runs import workers
from gearzoo.runs.defaults import load_settings, resolve_run
from gearzoo.runs.folds import Folds, open_folds
from gearzoo.runs.job import Job, Poll
from gearzoo.runs.ranks import on_ranks
from gearzoo.runs.records import FoldsSummary, Summary
from gearzoo.runs.results import save_fit, score_checkpoint
from gearzoo.runs.run import Run
from gearzoo.runs.scheduler import Scheduler
from gearzoo.runs.trial import Trial
from gearzoo.runs.wandb_session import AgentTrial, take_agent_trial
from gearzoo.training.fit import Place, fit


def train(
    experiment: str | Path | None = None, overrides: Overrides = ()
) -> Summary | FoldsSummary:
    """Train every seed, test each one's best checkpoint once, and return `summary.json`.

    The same call resumes an interrupted run. Seeds that failed are listed under `failed`. With a
    protocol and no `data.holdout`, every fold is run, and their summaries are under `folds`.
    Under `wandb agent` the run is a trial: it is validated, and not tested.

    Args:
        experiment: A shipped experiment's name, or a YAML file.
        overrides: `key=value` texts, or a dictionary.

    Example:
        >>> summary = gearzoo.train("demo", {"repeats": 2, "output": "first"})
        >>> summary["metrics"]["test/file_accuracy"]["mean"]
        1.0
    """
    agent = take_agent_trial()
    swept = agent.parameters if agent else {}
    config = resolve_run(for_trial(load_settings(experiment, overrides, swept), swept))
    name = f"{config.model.name}_{config.data.name}"
    if agent:
        return _train_for_agent(config, agent)
    if holdouts := open_folds(config):
        folds = Folds(config, name, holdouts)
        with folds.claimed(), Scheduler(config, run_seed, folds.jobs, folds.path) as scheduler:
            scheduler.finish(folds.runs)
            return folds.finish(scheduler.tracker)
    run = Run(config, name)
    with Scheduler(config, run_seed, config.repeats, run.folder.path) as scheduler:
        scheduler.finish([run])
    return run.summary


def run_seed(job: Job, poll: Poll) -> None:
    """What a worker does with a job: whatever is left of fitting, saving and testing."""
    data, trainer = job.set_up(), job.config.trainer
    if not job.folder.is_trained and ranks(trainer) > 1:
        on_ranks(ranks(trainer), _fit_as_rank, job)
    elif not job.folder.is_trained:
        _fit_and_save(job, data, poll)
    if not job.folder.is_done(tested=job.test):
        score_checkpoint(job.folder, data, scoring_device(trainer, workers.slot), test=job.test)


def _fit_and_save(job: Job, data: VibrationData, poll: Poll) -> None:
    folder = job.folder
    place = Place(folder.path, folder.last, folder.history_file, workers.slot, poll)
    if fitted := fit(job.config, data, job.seed, place):
        save_fit(folder, job.seed, fitted)


def _fit_as_rank(job: Job) -> None:
    _fit_and_save(job, job.set_up(), job.stop_if_pruned)


def _train_for_agent(config: RunConfig, agent: AgentTrial) -> Summary:
    folder = Path(config.output or Path("runs", f"sweep-{agent.sweep_id}"), agent.run_id)
    trial = Trial.of(
        replace(config, output=str(folder)), agent.run_id, agent.sweep_id, agent.run_id
    )
    with Scheduler(
        config, run_seed, config.repeats * len(trial.runs), folder.resolve()
    ) as scheduler:
        scheduler.tracker.report_to(agent, trial)
        scheduler.finish(trial.runs)
    return trial.summary
