"""From a merged config tree to a complete and checked one."""

import logging
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from lightning import Trainer
from pydantic import Field

from gearzoo.config import Tree, flatten
from gearzoo.data.cache import cache_root
from gearzoo.errors import UserError, unknown
from gearzoo.files import digest
from gearzoo.models.recipe import Recipe
from gearzoo.options import Count, check_options, options_of, plain, with_defaults
from gearzoo.registry import DATA, MODELS, load_plugins

DEFAULT_MODEL, DEFAULT_DATA = "gearnet", "phm2009"
SECTIONS = ("model", "data", "recipe", "trainer", "wandb")
#: Trainer arguments that a run must own, with what to use instead.
_OWNED = {
    "callbacks": "use a plain Trainer for your own callbacks",
    "logger": "use wandb.*",
    "plugins": "use a plain Trainer for Lightning's plug-ins",
    "default_root_dir": "use output=DIR",
    "enable_checkpointing": "runs always checkpoint",
    "barebones": "runs need their metrics",
    "limit_test_batches": "every test window is always scored",
    "num_nodes": "one fit stays on one machine; cluster=ADDRESS spreads seeds over several",
}


@dataclass(frozen=True)
class RunSettings:
    """The top-level keys."""

    repeats: Annotated[int, Field(gt=0, le=100_000)] = 3
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    jobs: Count | None = None
    threads: Count = 1
    cluster: str | None = None
    output: str | None = None
    plugins: tuple[str, ...] = ()


@dataclass(frozen=True)
class WandbSettings:
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str | None = None
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: tuple[Annotated[str, Field(min_length=1, max_length=64)], ...] = ()
    notes: str | None = None
    upload_weights: bool = False
    upload_signals: bool = False


def resolve(tree: Tree) -> Tree:
    """Every key with its final, plain value. Unknown names and bad values are refused."""
    tree = {key: value for key, value in tree.items() if not (key in SECTIONS and value is None)}
    top = resolve_top_level(tree)
    sections = {name: section(tree, name) for name in SECTIONS}
    model, data = sections["model"].pop("name", None), sections["data"].pop("name", None)
    model, data = str(model or DEFAULT_MODEL), str(data or DEFAULT_DATA)
    schemas = {
        "model": MODELS.get(model),
        "data": DATA.get(data),
        "recipe": Recipe,
        "trainer": Trainer,
        "wandb": WandbSettings,
    }
    _check_keys(tree, schemas)
    given = {name: check_options(schemas[name], sections[name], f"{name}.") for name in SECTIONS}
    if given["data"].get("root"):
        given["data"]["root"] = absolute(given["data"]["root"])
    recipe = asdict(getattr(schemas["model"], "recipe", Recipe())) | given["recipe"]
    config: Tree = plain(
        {
            "model": {"name": model, **with_defaults(schemas["model"], given["model"])},
            "data": {"name": data, **with_defaults(schemas["data"], given["data"])},
            "recipe": recipe,
            "trainer": given["trainer"],
            "wandb": asdict(WandbSettings(**given["wandb"])),
            **top,
        }
    )
    _check_trainer(config)
    return config


def resolve_top_level(tree: Tree) -> Tree:
    """The keys outside the sections. Loads the plug-ins, which the sections may name."""
    given = {key: value for key, value in tree.items() if key in options_of(RunSettings)}
    top = asdict(RunSettings(**check_options(RunSettings, given)))
    top["plugins"] = [absolute(p) if p.endswith(".py") else p for p in top["plugins"]]
    top["output"] = absolute(top["output"]) if top["output"] else None
    load_plugins(top["plugins"])
    for plugin in top["plugins"]:
        with suppress(OSError):
            _approval(plugin).parent.mkdir(parents=True, exist_ok=True)
            _approval(plugin).touch()
    return top


def is_approved(plugin: str) -> bool:
    """Whether this user has named this very plug-in before. A run folder cannot vouch for code."""
    try:
        return _approval(plugin).exists()
    except OSError:
        return False


def _approval(plugin: str) -> Path:
    code = Path(plugin).read_bytes().hex() if plugin.endswith(".py") else None
    return cache_root() / "plugins" / digest([plugin, code])


def section(tree: Tree, name: str) -> Tree:
    value = tree.get(name, {})
    if not isinstance(value, dict):
        raise UserError(
            f"'{name}' is a group of settings. Write {name}.KEY=VALUE, not {name}={value}."
        )
    return dict(value)


def absolute(path: str | Path) -> str:
    return str(Path(path).expanduser().resolve())


def uses_gpu(config: Tree) -> bool:
    wanted = config["trainer"].get("accelerator", "auto")
    return wanted in ("auto", "gpu", "cuda") and torch.cuda.device_count() > 0


def ranks(config: Tree) -> int:
    """How many processes share one fit."""
    devices = config["trainer"].get("devices", "auto")
    if isinstance(devices, str) and "," in devices:
        return len(devices.strip(",").split(","))
    if devices == -1:
        return max(1, torch.cuda.device_count())
    return len(devices) if isinstance(devices, list) else devices if isinstance(devices, int) else 1


def trainer_arguments(config: Tree, slot: int = 0) -> dict[str, Any]:
    """The Trainer's arguments, in the worker with this number."""
    arguments = {
        "max_epochs": config["recipe"]["epochs"],
        "num_sanity_val_steps": 0,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "logger": False,
        **{key: value for key, value in config["trainer"].items() if value is not None},
    }
    if arguments.get("accelerator", "auto") == "auto":
        arguments["accelerator"] = "cuda" if uses_gpu(config) else "cpu"
    if arguments.get("devices", "auto") in ("auto", 1):
        arguments["devices"] = [slot % torch.cuda.device_count()] if uses_gpu(config) else 1
    return arguments


def quiet_lightning() -> None:
    for name in ("lightning", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module=r"lightning\.|torchmetrics\.")


def _check_keys(tree: Tree, schemas: dict[str, Any]) -> None:
    """Refuse an unknown key with the nearest match, which may be in another section."""
    known = [*options_of(RunSettings), "model.name", "data.name"]
    known += [f"{name}.{key}" for name, schema in schemas.items() for key in options_of(schema)]
    for key in flatten(tree):
        key = ".".join(key.split(".")[:2])
        head, _, last = key.rpartition(".")
        if head == "trainer" and last in _OWNED:
            raise UserError(f"{key} cannot be set: {_OWNED[last]}.")
        if key in known:
            continue
        same = "lr" if last == "learning_rate" else last
        if elsewhere := [other for other in known if other.endswith(f".{same}")]:
            raise UserError(f"Unknown key '{key}'. Did you mean '{elsewhere[0]}'?")
        if head and head not in SECTIONS:
            raise unknown("group of settings", head, SECTIONS)
        nearby = [other for other in known if other.rpartition(".")[0] == head]
        raise unknown("key", key, nearby if head else [*nearby, *SECTIONS])


def _check_trainer(config: Tree) -> None:
    given = config["trainer"]
    for key in ("max_epochs", "max_steps", "limit_train_batches", "limit_val_batches"):
        if given.get(key) == 0:
            raise UserError(f"trainer.{key}=0 leaves nothing to train or select by. Raise it.")
    if given.get("strategy", "auto") not in ("auto", "ddp", "ddp_find_unused_parameters_true"):
        raise unknown("trainer.strategy", given["strategy"], ["auto", "ddp"])
    if not given or (config["cluster"] and {"accelerator", "devices"} & set(given)):
        return  # A cluster's hardware is not this machine's.
    quiet_lightning()
    try:
        # Workers set these themselves: they would change this process's global state.
        arguments = trainer_arguments(config)
        arguments.update(deterministic=None, benchmark=None)
        Trainer(**arguments)
    except Exception as error:  # Lightning has several types for a wrong argument.
        raise UserError(f"The trainer.* settings are not valid: {error}") from error
