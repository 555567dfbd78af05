"""Finding finished runs."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gearzoo.config import Tree, read_yaml
from gearzoo.errors import UserError
from gearzoo.training.folder import Row, RunFolder


@dataclass(frozen=True)
class Finished:
    name: str
    folder: RunFolder
    summary: Tree

    @property
    def test_data(self) -> str:
        data = self.summary["data"]
        return (
            f"{'SIMULATED data' if data['simulated'] else data['name']}, {data['split']}; "
            f"window {data['window']}, channels {data['channels']}, {data['windows']['test']} "
            f"test windows (fingerprint {data['test_fingerprint'][:8]})"
        )

    def config(self) -> Tree:
        # With no resolvers: someone else's folder must not read this user's environment.
        return read_yaml(self.folder.config_file, interpolate=False)

    def histories(self) -> list[list[Row]]:
        return [self.folder.seed(seed).history() for seed in self.summary["seeds"]]

    def results(self) -> list[Tree]:
        return [r for seed in self.summary["seeds"] if (r := self.folder.seed(seed).result())]


def find_runs(folders: Iterable[str | Path] | str | Path) -> list[Finished]:
    """The tested runs in or under these folders."""
    found: dict[Path, Tree] = {}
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
    models, names = Counter(s["model"] for s in found.values()), Counter(p.name for p in found)

    def name(path: Path, model: str) -> str:
        place = path.name if names[path.name] == 1 else str(path)
        return model if models[model] == 1 else place if model in place else f"{model} ({place})"

    return [Finished(name(p, s["model"]), RunFolder(p), s) for p, s in found.items()]
