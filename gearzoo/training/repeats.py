"""`gearzoo train`."""

from pathlib import Path

from gearzoo import config as configs
from gearzoo.config import Overrides, Tree
from gearzoo.training import settings
from gearzoo.training.run import Run
from gearzoo.training.runner import Runner
from gearzoo.training.wandb_session import take_agent_trial


def train(experiment: str | Path | None = None, overrides: Overrides = ()) -> Tree:
    """Train every seed, test each one's best checkpoint once, and return `summary.json`.

    The same call resumes an interrupted run. Seeds that failed are listed under `failed`.
    Under `wandb agent` the run is a trial: it is validated, and not tested.
    """
    trial = take_agent_trial()
    config = settings.resolve(configs.load(experiment, overrides))
    name = f"{config['model']['name']}_{config['data']['name']}"
    if trial:
        sweep_folder = Path(config["output"] or Path("runs", f"sweep-{trial.sweep_id}"))
        config["output"], name = str(sweep_folder / trial.run_id), trial.run_id
    run = Run(config, name, test=not trial, group=trial.run_id if trial else None)
    with Runner(config, len(run.seeds), run.folder.path) as runner:
        runner.tracker.trial = trial
        (finished,) = runner.drive([run])
    return finished.summary
