"""The model that a command is given."""

from pathlib import Path

from gearzoo.core.errors import UserError
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.models.ensemble import Ensemble
from gearzoo.runs.folder import RunFolder


def model_from(given: Classifier | str | Path, *, ensemble: bool = False) -> Classifier:
    if isinstance(given, Classifier):
        if ensemble and not isinstance(given, Ensemble):
            raise UserError("An ensemble is a run's seeds. Give the run's folder, not a model.")
        return given
    if not ensemble:
        return load_model(given)
    path = Path(given).expanduser()
    run = RunFolder(path.parent if path.name == "model.ckpt" else path)
    if not ((run.path / "run.json").is_file() and run.summary_file.is_file()):
        raise UserError(f"'{given}' is no finished run's folder, which an ensemble needs.")
    if not (seeds := run.summary()["seeds"]):
        raise UserError(f"No seed of '{given}' has finished. Run its command again.")
    return Ensemble.of([load_model(run.seed(seed).best) for seed in seeds])
