"""Checkpoints: tensors and plain values, read without running or importing anything."""

import warnings
from pathlib import Path
from typing import Any

import lightning
import torch

from gearzoo.errors import UserError
from gearzoo.files import atomic
from gearzoo.models.classifier import CHECKPOINT_FORMAT, Classifier
from gearzoo.models.recipe import Recipe
from gearzoo.options import check_options
from gearzoo.registry import MODELS
from gearzoo.spec import DataSpec


def save_model(model: Classifier, path: Path) -> None:
    checkpoint = {
        "gearzoo": model.metadata(),
        "state_dict": {name: tensor.cpu() for name, tensor in model.state_dict().items()},
        "pytorch-lightning_version": str(lightning.__version__),
    }
    with atomic(path) as partial, partial.open("wb") as stream:
        torch.save(checkpoint, stream)


def load_model(path: str | Path) -> Classifier:
    """A trained model on the CPU, in evaluation mode, from a checkpoint or a run's folder."""
    path = Path(path).expanduser()
    path = path / "model.ckpt" if path.is_dir() else path
    checkpoint = _read(path)
    facts = checkpoint["gearzoo"]
    if facts["format"] > CHECKPOINT_FORMAT:
        raise UserError(
            f"{path} has checkpoint format {facts['format']}, and this gearzoo reads up to "
            f"{CHECKPOINT_FORMAT}. Upgrade gearzoo."
        )
    if facts.get("model") not in MODELS.names():
        raise UserError(
            f"{path} holds '{facts.get('model')}', from the plug-in {facts.get('origin')}, "
            "which is not loaded. Add plugins=[...] with its file or module, or import it first."
        )
    cls = MODELS.get(facts["model"])
    try:
        with torch.random.fork_rng([]):
            options = check_options(cls, facts["options"], "model.")
            model: Classifier = cls(DataSpec(**facts["spec"]), **options)
        model.load_state_dict(checkpoint["state_dict"])
        model.recipe = Recipe(**facts["recipe"])
        model.provenance = facts["provenance"]
    except (RuntimeError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} does not fit the model that is now registered as '{facts['model']}'. "
            f"Use the code that trained it. ({str(error)[:300]})"
        ) from error
    return model.eval()


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"There is no checkpoint '{path}'. Give a run's model.ckpt.")
    foreign = UserError(
        f"{path} is truncated, or is no gearzoo checkpoint. Give a run's model.ckpt."
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        if isinstance(checkpoint, dict) and isinstance(checkpoint["gearzoo"]["format"], int):
            return checkpoint
    except Exception as error:  # Arbitrary bytes fail to unpickle in arbitrary ways.
        raise foreign from error
    raise foreign
