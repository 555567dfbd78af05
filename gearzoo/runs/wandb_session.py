"""Opening W&B runs, online where that works and offline otherwise."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gearzoo.config.overrides import Settings, read_yaml
from gearzoo.config.run import WandbSettings
from gearzoo.core.terminal import say
from gearzoo.runs.wandb_content import git_commit

_INIT_SECONDS, _FINISH_SECONDS, _MOST_DELETIONS = 20, 60, 20


@dataclass(frozen=True)
class AgentTrial:
    """The run that `wandb agent` expects this process to be."""

    sweep_id: str
    run_id: str
    parameters: Settings


def take_agent_trial() -> AgentTrial | None:
    """Remove the agent's variables, under which every `wandb.init` would be the same run."""
    if not (os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")):
        return None
    sweep_id, run_id, path = (
        os.environ.pop(f"WANDB_{name}", "") for name in ("SWEEP_ID", "RUN_ID", "SWEEP_PARAM_PATH")
    )
    entries = read_yaml(Path(path), interpolate=False) if path and Path(path).is_file() else {}
    values = {key: entry["value"] for key, entry in entries.items() if isinstance(entry, dict)}
    return AgentTrial(sweep_id, run_id, values)


class Session:
    """The W&B runs of one command, kept in `wandb/` under `WANDB_DIR` or the folder."""

    def __init__(self, options: WandbSettings, folder: Path) -> None:
        self._options, self._folder = options, Path(os.environ.get("WANDB_DIR") or folder)
        mode = os.environ.get("WANDB_MODE", "auto") if options.mode == "auto" else options.mode
        self.mode = {"dryrun": "offline"}.get(mode, mode)
        self._went_offline = False
        self._url: str | None = None

    def open(self, run_id: str, *, sweep_id: str | None = None, **fields: Any) -> Any:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        os.environ.setdefault("WANDB_SILENT", "true")
        import wandb

        self._folder.mkdir(parents=True, exist_ok=True)
        arguments = {
            "id": run_id,
            "dir": self._folder,
            "project": self._options.destination[1],
            **{key: getattr(self._options, key) or None for key in ("entity", "tags", "notes")},
            **fields,
            "reinit": "create_new",
        }
        # The process that logs is not the one that trains, so its console and load say nothing.
        quiet = wandb.Settings(
            silent=True,
            console="off",
            disable_git=True,
            save_code=False,
            x_disable_stats=True,
            x_disable_meta=True,
            x_save_requirements=False,
            init_timeout=float(os.environ.get("WANDB_INIT_TIMEOUT", _INIT_SECONDS)),
            finish_timeout=float(os.environ.get("WANDB_FINISH_TIMEOUT", _FINISH_SECONDS)),
            finish_timeout_raises=True,
            sweep_id=sweep_id,
            git_commit=git_commit(),
        )
        if self.mode in ("auto", "online"):
            self.mode = "online" if wandb.login(prompt=False, verify=False) else "offline"
        if self.mode == "online":
            try:
                run = _online(quiet, arguments)
                self._url = run.project_url
                return run
            except Exception as error:  # Whatever is wrong with the server, the runs are kept.
                self.go_offline(error)
                # W&B's service still holds the id, and would drop an offline run that reused it.
                arguments["id"] = f"{run_id}x"
        for interrupted in (self._folder / "wandb").glob(f"offline-run-*-{run_id}*"):
            shutil.rmtree(interrupted, ignore_errors=True)  # It is written again from the start.
        self._went_offline = True
        return wandb.init(mode="offline", settings=quiet, **arguments)

    def finish(self, run: Any, *, failed: bool = False) -> None:
        try:
            run.finish(exit_code=int(failed))
        except Exception as error:
            self.go_offline(error)
            say(f"W&B: upload the rest with: wandb sync {shlex.quote(str(Path(run.dir).parent))}")

    def go_offline(self, error: Exception) -> None:
        self.mode = "offline"
        reason = str(error).partition("\n")[0][:120]
        say(f"W&B could not be reached ({reason}); logging offline from here on.")

    def tell_where(self) -> None:
        if self._url:
            say(f"W&B: {self._url}")
        if self._went_offline:
            runs = f"{shlex.quote(str(self._folder / 'wandb'))}/offline-run-*"
            say(f"W&B ran offline. To upload: wandb login && wandb sync {runs}")


def _online(settings: Any, arguments: dict[str, Any], deletions: int = 0) -> Any:
    """The server refuses a deleted run's id for ever, so the next one in line stands in."""
    import wandb

    run_id = arguments["id"] + (f"r{deletions}" if deletions else "")
    try:
        return wandb.init(
            mode="online", resume="allow", settings=settings, **arguments | {"id": run_id}
        )
    except wandb.errors.Error as error:
        if "deleted" not in str(error) or deletions == _MOST_DELETIONS:
            raise
    return _online(settings, arguments, deletions + 1)
