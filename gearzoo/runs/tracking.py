"""Mirrors run folders to W&B, on a thread of its own, so that no training ever waits for it."""

import queue
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gearzoo.config.run import WandbSettings
from gearzoo.core.files import digest
from gearzoo.runs.folder import Epoch
from gearzoo.runs.job import PRUNED
from gearzoo.runs.observer import Observer
from gearzoo.runs.progress import say
from gearzoo.runs.records import SeedResult
from gearzoo.runs.results import versions
from gearzoo.runs.run import Run
from gearzoo.runs.wandb_session import AgentTrial, Session, confusion_chart, table
from gearzoo.training.repeat_statistics import RepeatStatistics

if TYPE_CHECKING:
    from gearzoo.runs.trial import Trial

_FACTS = ("best_epoch", "epochs", "train_seconds", "parameters")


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
            self._post(partial(self._log_curve, run, None, self._trial.curve()))

    def seed_ended(self, run: Run, seed: int) -> None:
        if run.folder.seed(seed).path.exists():
            self._post(partial(self._log_seed, run, seed))

    def run_ended(self, run: Run) -> None:
        if not self._trial or self._trial.finished:
            self._post(partial(self._log_summary, run))

    def log(self, key: object, media: Callable[[], Mapping[str, object]], **fields: str) -> None:
        """A run of its own for tables or figures. The same `key` gives the same run."""

        def task() -> None:
            mirror = self._session.open(digest(key), **fields)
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
        return digest([run.id, seed, run.test, run.config.repeats if seed is None else None])

    def _marker(self, run: Run, seed: int | None) -> Path:
        return run.folder.path / ".logged" / self._id(run, seed)

    def _mirror(self, run: Run, seed: int | None) -> tuple[Any, int]:
        """The open W&B run, and how many epochs it has."""
        run_id = self._id(run, seed)
        if run_id not in self._live:
            config = run.config.to_settings() | {
                "protocol": run.data["protocol"],
                "data_fingerprint": run.data["fingerprint"],
                "dataset": run.data,
                "versions": _versions(run, seed),
            }
            trial = self._agent if seed is None else None
            name = self._options.name or run.name
            mirror = self._session.open(
                run_id,
                sweep_id=trial.sweep_id if trial else None,
                name=f"{name}-summary" if seed is None else f"{name}-seed-{seed}",
                group=self._options.group or run.group or f"{run.name}-{run.id[:6]}",
                job_type="summary" if seed is None else "train",
                config=config
                | ({} if seed is None else {"seed": seed})
                | (trial.parameters if trial else {}),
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
            mirror.summary.update(best | result["metrics"] | _facts(result))
        self._finish(run, seed, failed=run.failures.get(seed) not in (None, PRUNED))

    def _log_summary(self, run: Run) -> None:
        if self._marker(run, None).exists():
            return
        mirror, runs = self._mirror(run, None)[0], self._trial.runs if self._trial else [run]
        results, failed = (
            [r for each in runs for r in each.results],
            sum(len(r.failures) for r in runs),
        )
        # Scored on its surviving seeds only, a trial would win by crashing.
        statistics = RepeatStatistics(r["metrics"] for r in results if run.test or not failed)
        counts = {"seeds": len(results), "failed_seeds": failed}
        mirror.log(counts | statistics.figures(mean="") | statistics.figures())
        try:
            self._log_media(run, mirror)
        finally:  # Tables need the server's artifact store, and a sweep needs only the figures.
            self._finish(run, None, failed=bool(run.failures) and not run.pruned)

    def _log_media(self, run: Run, mirror: Any) -> None:
        if not run.results:
            return
        rows = [{"seed": r["seed"], **_facts(r), **r["metrics"]} for r in run.results]
        media = {"per_seed": table(rows)}
        if run.test:
            counts = run.summary["confusion"]
            media["confusion_matrix"] = confusion_chart(run.data["classes"], counts)
        mirror.log(media)
        if self._options.upload_weights:
            mirror.log_artifact(str(run.folder.model), name=f"model-{run.id[:12]}", type="model")

    def _finish(self, run: Run, seed: int | None, *, failed: bool) -> None:
        self._session.finish(self._live.pop(self._id(run, seed))[0], failed=failed)
        if not failed:
            self._marker(run, seed).parent.mkdir(exist_ok=True)
            self._marker(run, seed).touch()

    def _abandon_live_runs(self) -> None:
        while self._live:
            self._session.finish(self._live.popitem()[1][0], failed=True)


def _facts(result: SeedResult) -> dict[str, object]:
    return {key: value for key, value in result.items() if key in _FACTS}


def _versions(run: Run, seed: int | None) -> dict[str, str]:
    if seed is None:
        return run.summary["versions"] if run.finished else versions()
    folder = run.folder.seed(seed)
    return folder.result().get("versions", {}) if folder.is_trained else versions()
