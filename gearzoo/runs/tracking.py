"""Mirrors run folders to W&B, on a thread of its own, so that no training ever waits for it."""

import os
import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gearzoo.config.run import WandbSettings
from gearzoo.core.files import digest, read_json, write_json
from gearzoo.core.terminal import say
from gearzoo.runs import wandb_content as content
from gearzoo.runs.curves import mean_curve
from gearzoo.runs.folder import Epoch
from gearzoo.runs.job import PRUNED
from gearzoo.runs.observer import Observer
from gearzoo.runs.run import Run
from gearzoo.runs.wandb_session import AgentTrial, Session

if TYPE_CHECKING:
    from gearzoo.runs.trial import Trial


class Tracker(Observer):
    """One W&B run per seed, and one for each summary. A finished one is never logged again."""

    def __init__(self, options: WandbSettings, folder: Path) -> None:
        #: Set under `wandb agent`, whose trial is then the summary run.
        self._agent: AgentTrial | None = None
        self._trial: Trial | None = None
        self._options = options
        self._session = Session(options, folder)
        self._live: dict[str, tuple[Any, int]] = {}
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, stopped: type[BaseException] | None, *_: object) -> None:
        if self._thread.is_alive():
            self._tasks.put(self._abandon_live_runs)
            self._tasks.put(None)
            # A command that is told to stop does not wait for a slow server.
            self._thread.join(3 if stopped else None)
            self._session.tell_where()

    def report_to(self, agent: AgentTrial, trial: "Trial") -> None:
        self._agent, self._trial = agent, trial

    def run_began(self, run: Run, kept: Sequence[int]) -> None:
        for seed in kept:
            self.seed_ended(run, seed)

    def epoch_ended(self, run: Run, seed: int, history: list[Epoch]) -> None:
        self._post(partial(self._log_curve, run, seed, history))
        if self._trial:
            self._post(partial(self._log_curve, run, None, self._trial.curve(of_all_seeds=True)))

    def seed_ended(self, run: Run, seed: int) -> None:
        if run.folder.seed(seed).path.exists():
            self._post(partial(self._log_seed, run, seed))

    def run_ended(self, run: Run) -> None:
        if not self._trial or self._trial.finished:
            self._post(partial(self._log_summary, run))

    def log(
        self,
        key: object,
        media: Callable[[], Mapping[str, object]],
        study: str | None = None,
        **fields: str,
    ) -> None:
        """A run of its own for tables or figures. The same `key` gives the same run."""

        def task() -> None:
            run_id = digest([key, *self._options.destination])
            mirror = self._session.open(run_id, config={"study": study}, **fields)
            mirror.log(media())
            self._session.finish(mirror)

        self._post(task)

    def _post(self, task: Callable[[], None]) -> None:
        if self._session.mode != "disabled":
            self._tasks.put(task)
            if self._thread.ident is None:
                self._thread.start()

    def _work(self) -> None:
        complained = False
        while task := self._tasks.get():
            try:
                task()
            except Exception as error:  # The folder has it all; the same command logs it later.
                if not complained:
                    say(f"W&B logging failed ({type(error).__name__}: {error}). Results are kept.")
                complained = True

    def _id(self, run: Run, seed: int | None) -> str:
        if seed is None and self._agent:
            return self._agent.run_id
        key: list[object] = [run.id, seed, run.test, run.config.repeats if seed is None else None]
        if seed is None and run.test and self._options.upload_weights:
            key.append("weights")
        first = run.folder.path / ".logged" / "destination.json"
        if not first.exists():
            write_json(first, run.earlier_destination or self._options.destination)
        moved = tuple(read_json(first)) != self._options.destination
        return digest([*key, *self._options.destination] if moved else key)

    def _marker(self, run: Run, seed: int | None) -> Path:
        return run.folder.path / ".logged" / self._id(run, seed)

    def _mirror(self, run: Run, seed: int | None) -> tuple[Any, int]:
        """The open W&B run, and how many epochs it has."""
        run_id = self._id(run, seed)
        if run_id not in self._live:
            trial = self._agent if seed is None else None
            given = self._options.name or os.environ.get("WANDB_NAME")
            name = f"{given or run.study}-{run.name}" if run.study else given or run.name
            own = (
                run.group
                or (f"{run.study}-{run.name}" if run.study else run.name) + f"-{run.id[:6]}"
            )
            mirror = self._session.open(
                run_id,
                sweep_id=trial.sweep_id if trial else None,
                name=f"{name}-summary" if seed is None else f"{name}-seed-{seed}",
                group=self._options.group or os.environ.get("WANDB_RUN_GROUP") or own,
                job_type="summary" if seed is None else "train",
                config=content.config_of(run, seed) | (trial.parameters if trial else {}),
            )
            mirror.define_metric("*", step_metric="epoch", step_sync=False)
            self._live[run_id] = mirror, mirror.step if mirror.resumed else 0
        return self._live[run_id]

    def _log_curve(self, run: Run, seed: int | None, history: list[Epoch]) -> Any:
        mirror, logged = self._mirror(run, seed)
        for row in history[logged:]:
            mirror.log(row)
        self._live[self._id(run, seed)] = mirror, max(logged, len(history))
        return mirror

    def _log_seed(self, run: Run, seed: int) -> None:
        if self._marker(run, seed).exists():
            return
        folder = run.folder.seed(seed)
        mirror = self._log_curve(run, seed, folder.history())
        if seed in run.failures:
            mirror.summary["failure"] = run.failures[seed].reason
        else:
            result = folder.result()
            # The last row was the last epoch's. The summary is the tested checkpoint's.
            best = folder.history()[result["best_epoch"] - 1] if result["best_epoch"] else {}
            mirror.summary.update(
                best | content.sortable(result["metrics"]) | content.facts(result)
            )
        self._finish(run, seed, failed=run.failures.get(seed) not in (None, PRUNED))

    def _log_summary(self, run: Run) -> None:
        if self._marker(run, None).exists():
            return
        runs = self._trial.runs if self._trial else [run]
        if self._trial:
            curve = self._trial.curve(of_all_seeds=True)
        else:
            histories = [run.folder.seed(result["seed"]).history() for result in run.results]
            curve = mean_curve(histories, max(map(len, histories), default=0))
        mirror = self._log_curve(run, None, curve)
        results = [result for each in runs for result in each.results]
        failed = sum(len(each.failures) for each in runs)
        # Scored on its surviving seeds only, a trial would win by crashing.
        figures = content.overall(results if run.test or not failed else [])
        mirror.log({"seeds": len(results), "failed_seeds": failed} | figures)
        mirror.summary.update(content.sizes(run))
        try:
            if run.results:
                mirror.log(content.tables(run))
            if run.results and run.test and self._options.upload_weights:
                mirror.log_artifact(content.artifact(run))
        finally:  # Tables need the server's artifact store, and a sweep needs only the figures.
            self._finish(run, None, failed=bool(run.failures) and not run.pruned)

    def _finish(self, run: Run, seed: int | None, *, failed: bool) -> None:
        self._session.finish(self._live.pop(self._id(run, seed))[0], failed=failed)
        if not failed:
            self._marker(run, seed).parent.mkdir(exist_ok=True)
            self._marker(run, seed).touch()

    def _abandon_live_runs(self) -> None:
        # An agent stops a trial on purpose, and the server would take a failed one for the worst.
        while self._live:
            self._session.finish(self._live.popitem()[1][0], failed=not self._agent)
