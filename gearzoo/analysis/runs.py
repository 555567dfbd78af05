"""Finding finished runs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gearzoo.config.overrides import Settings, flatten, read_yaml
from gearzoo.core.errors import UserError
from gearzoo.runs.folder import Epoch, RunFolder
from gearzoo.runs.records import SeedResult, Summary
from gearzoo.tasks.predictions import Predictions

_APPROACH = ("model", "method", "recipe", "trainer", "callbacks")
_TRAINING_DATA_KEYS = ("fresh_offsets", "balance", "noise", "gain", "flip")


@dataclass(frozen=True)
class Finished:
    name: str
    folder: RunFolder
    summary: Summary

    @property
    def test_data(self) -> str:
        data = self.summary["data"]
        return (
            f"{'SIMULATED data' if data['simulated'] else data['name']}, {data['split']}; "
            f"window {data['window']}, channels {data['channels']}, {data['windows']['test']} "
            f"test windows (fingerprint {data['test_fingerprint'][:8]})"
        )

    def config(self) -> Settings:
        # With no resolvers: someone else's folder must not read this user's environment.
        return read_yaml(self.folder.config_file, interpolate=False)

    def histories(self) -> list[list[Epoch]]:
        return [self.folder.seed(seed).history() for seed in self.summary["seeds"]]

    def results(self) -> list[SeedResult]:
        folders = [self.folder.seed(seed) for seed in self.summary["seeds"]]
        return [folder.result() for folder in folders if folder.result_file.exists()]

    def tests(self) -> Iterator[Predictions]:
        folders = [self.folder.seed(seed) for seed in self.summary["seeds"]]
        return (folder.predictions() for folder in folders if folder.predictions_file.exists())

    def approach(self) -> Settings:
        """The settings that stay the same from fold to fold, and from dataset to dataset."""
        config = self.config()
        data = {k: v for k, v in config.get("data", {}).items() if k in _TRAINING_DATA_KEYS}
        tuned = {"init": config.get("init"), "freeze": config.get("freeze") or None}
        settings = flatten({k: config.get(k) or {} for k in _APPROACH} | {"data": data} | tuned)
        return {key: value for key, value in settings.items() if value is not None}


def find_runs(folders: Iterable[str | Path] | str | Path) -> list[Finished]:
    """The tested runs in or under these folders."""
    found: dict[Path, Summary] = {}
    for folder in [folders] if isinstance(folders, str | Path) else folders:
        root = Path(folder).expanduser().resolve()
        if not root.is_dir():
            raise UserError(f"There is no folder '{folder}'. Give a run's output folder.")
        candidates = [path.parent for path in sorted(root.rglob("run.json"))]
        summaries = {
            path: RunFolder(path).summary()
            for path in candidates
            if RunFolder(path).summary_file.exists()
        }
        tested = {p: s for p, s in summaries.items() if "test/accuracy" in s["metrics"]}
        if not tested:
            raise UserError(
                f"'{folder}' holds no finished, tested run. Run its command again to finish it."
            )
        found |= tested
    if not found:
        raise UserError("Name at least one run's folder.")
    titles = {p: " + ".join(filter(None, (s["model"], s.get("method")))) for p, s in found.items()}
    models, names = Counter(titles.values()), Counter(p.name for p in found)

    def name(path: Path, model: str) -> str:
        place = path.name if names[path.name] == 1 else str(path)
        return model if models[model] == 1 else place if model in place else f"{model} ({place})"

    return [Finished(name(p, titles[p]), RunFolder(p), s) for p, s in found.items()]
