"""Checkpoints: tensors and plain values, read without running or importing anything."""

import inspect
import io
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import lightning
import torch

from gearzoo.config.recipe import Recipe
from gearzoo.config.schema import accepted_by, check_options, plain, with_defaults
from gearzoo.core.errors import DamagedError, UserError
from gearzoo.core.files import is_whole_zip, write_bytes
from gearzoo.core.registry import MODELS, origin
from gearzoo.core.spec import DataSpec

if TYPE_CHECKING:
    from gearzoo.models.classifier import Classifier

CHECKPOINT_FORMAT = 2
Model = TypeVar("Model", bound="Classifier")
_LIGHTNING_ARGUMENTS = ("hparams_file", "strict", "weights_only")


def options_given(
    cls: type, arguments: Sequence[object], keywords: Mapping[str, object]
) -> dict[str, object]:
    """The options of a call to the constructor, by name."""
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]  # type: ignore[misc]
    names = [p.name for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD] or ["spec"]
    names += [name for name in accepted_by(cls) if name not in names]
    given = dict(zip(names, arguments)) | dict(keywords)
    return with_defaults(cls, {name: value for name, value in given.items() if name != "spec"})


def description(model: "Classifier") -> dict[str, object]:
    """All that a checkpoint needs beside the weights, in the plain values of `weights_only`."""
    facts = {
        "format": CHECKPOINT_FORMAT,
        "model": MODELS.name_of(type(model)),
        "origin": origin(type(model)),
        "options": plain(model.options),
        "recipe": asdict(model.recipe),
        "spec": plain(asdict(model.spec)),
        "provenance": model.provenance,
    }
    return {"gearzoo": facts, "hyper_parameters": facts["options"]}


def save_model(model: "Classifier", path: Path) -> None:
    checkpoint = description(model) | {
        "state_dict": {name: tensor.cpu() for name, tensor in model.state_dict().items()},
        "pytorch-lightning_version": str(lightning.__version__),
    }
    content = io.BytesIO()  # torch would hide a full disk behind an error of its own.
    torch.save(checkpoint, content)
    write_bytes(path, content.getvalue())


def load_model(path: str | Path) -> "Classifier":
    """A trained model on the CPU, in evaluation mode.

    Args:
        path: A checkpoint from a run or from a plain Trainer, or a run's folder.

    Example:
        >>> gearzoo.load_model("mine/model.ckpt").spec.classes
        ('healthy', 'worn')
    """
    path, checkpoint = _read(path)
    facts = checkpoint["gearzoo"]
    if facts.get("model") not in MODELS.names():
        raise UserError(
            f"{path} holds '{facts.get('model')}', from the plug-in {facts.get('origin')}, "
            "which is not loaded. Add plugins=[...] with its file or module, or import it first."
        )
    return _rebuilt(cast("type[Classifier]", MODELS.get(facts["model"])), path, checkpoint, {})


def load_as(cls: type[Model], path: str | Path, options: Mapping[str, object]) -> Model:
    """For `load_from_checkpoint`, which an unregistered class can use too."""
    path, checkpoint = _read(path)
    if (name := checkpoint["gearzoo"].get("model")) in MODELS.names():
        if issubclass(stored := MODELS.get(name), cls):
            cls = stored
        elif not issubclass(cls, stored):
            raise UserError(
                f"{path} holds '{name}', and no {cls.__name__}. Use gearzoo.load_model."
            )
    changed = {k: v for k, v in options.items() if k not in (*_LIGHTNING_ARGUMENTS, "spec")}
    return _rebuilt(cls, path, checkpoint, changed)


def _rebuilt(
    cls: type[Model], path: Path, checkpoint: Mapping[str, Any], changed: Mapping[str, object]
) -> Model:
    facts = checkpoint["gearzoo"]
    try:
        options = {**facts["options"], **changed}
        declared = {key: value for key, value in options.items() if key in accepted_by(cls)}
        with torch.random.fork_rng([]):
            model = cls(
                DataSpec(**facts["spec"]), **options | check_options(cls, declared, "model.")
            )
        model.load_state_dict(checkpoint["state_dict"])
        model.recipe = Recipe(**facts["recipe"])
        model.provenance = facts["provenance"]
    except (RuntimeError, KeyError, TypeError) as error:
        raise UserError(
            f"{path} does not fit the model that is now registered as '{facts['model']}'. "
            f"Use the code that trained it. ({str(error)[:300]})"
        ) from error
    return model.eval()


def _read(given: str | Path) -> tuple[Path, dict[str, Any]]:
    path = Path(given).expanduser()
    path = path / "model.ckpt" if path.is_dir() else path
    if not path.is_file():
        raise UserError(f"There is no checkpoint '{path}'. Give a run's model.ckpt.")
    if zipfile.is_zipfile(path) and not is_whole_zip(path):
        raise DamagedError(path, "Copy it again, or rerun its training command, which rebuilds it")
    try:
        with warnings.catch_warnings(action="ignore"):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            version = int(checkpoint["gearzoo"]["format"])
    except Exception as error:  # Arbitrary bytes fail to unpickle in arbitrary ways.
        raise UserError(
            f"{path} is truncated, or is no gearzoo checkpoint. Give a run's model.ckpt."
        ) from error
    if version > CHECKPOINT_FORMAT:
        raise UserError(
            f"{path} has checkpoint format {version}, and this gearzoo reads up to "
            f"{CHECKPOINT_FORMAT}. Upgrade gearzoo."
        )
    return path, checkpoint
