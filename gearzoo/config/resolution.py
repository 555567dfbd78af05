"""From settings as users wrote them to a `RunConfig`. Unknown names and bad values are refused."""

from dataclasses import asdict, replace

from lightning import Trainer

from gearzoo.config.overrides import LISTED_SECTIONS, Settings, flatten, section
from gearzoo.config.recipe import Recipe
from gearzoo.config.run import Choice, RunConfig, TopLevel, WandbSettings
from gearzoo.config.schema import (
    Factory,
    Written,
    accepted_by,
    build,
    check_options,
    literal,
    options_of,
    plain,
    with_defaults,
)
from gearzoo.config.trainer import OWNED, check_trainer, ranks
from gearzoo.core import plugins
from gearzoo.core.errors import UserError, unknown
from gearzoo.core.files import absolute
from gearzoo.core.registry import CALLBACKS, DATA, LOGGERS, METHODS, MODELS, Registry

DEFAULT_MODEL, DEFAULT_DATA = "gearnet", "phm2009"


def resolve(settings: Settings) -> RunConfig:
    top = top_level(settings)
    model, data = section(settings, "model"), section(settings, "data")
    model_name = str(model.pop("name", None) or DEFAULT_MODEL)
    data_name = str(data.pop("name", None) or DEFAULT_DATA)
    model_class, data_class = MODELS.get(model_name), DATA.get(data_name)
    fixed = {"recipe": Recipe, "trainer": Trainer, "wandb": WandbSettings}
    method = _method(section(settings, "method"))
    _check_keys(settings, {"model": model_class, "data": data_class, **fixed})
    model, data = (
        check_options(model_class, model, "model."),
        check_options(data_class, data, "data."),
    )
    data |= {key: absolute(data[key]) for key in ("root", "unlabelled") if data.get(key)}
    recipe = check_options(Recipe, section(settings, "recipe"), "recipe.")
    config = RunConfig(
        model=Choice(model_name, plain(with_defaults(model_class, model))),
        data=Choice(data_name, plain(with_defaults(data_class, data))),
        recipe=replace(getattr(model_class, "recipe", Recipe()), **recipe),
        trainer=plain(check_options(Trainer, section(settings, "trainer"), "trainer.")),
        wandb=build(WandbSettings, section(settings, "wandb"), "wandb."),
        method=method,
        callbacks=_extensions(CALLBACKS, section(settings, "callbacks")),
        loggers=_extensions(LOGGERS, section(settings, "loggers")),
        **asdict(top),
    )
    check_trainer(config.trainer, elsewhere=bool(config.cluster))
    if method and ranks(config.trainer) > 1:
        raise UserError("A method runs on one device. Set trainer.devices=1, and raise jobs.")
    if config.freeze and not config.init:
        raise UserError("freeze keeps layers of a trained model. Add init=CHECKPOINT.")
    return config


def top_level(settings: Settings) -> TopLevel:
    """Loads the plug-ins, which the sections may name."""
    top = build(TopLevel, {k: v for k, v in settings.items() if k in options_of(TopLevel)})
    located = tuple(map(plugins.located, top.plugins))
    plugins.load_plugins(located)
    for plugin in located:
        plugins.approve(plugin)
    output, init = (absolute(path) if path else None for path in (top.output, top.init))
    return replace(top, plugins=located, output=output, init=init)


def _method(given: Settings) -> Choice | None:
    name = str(given.pop("name", None) or "none")
    if name.lower() in ("none", "null"):
        if given:
            raise UserError(f"method.{min(given)} needs a method. Add method=NAME.")
        return None
    cls = METHODS.get(name)
    return Choice(name, plain(with_defaults(cls, check_options(cls, given, "method."))))


def _extensions(registry: Registry, listed: Settings) -> tuple[Choice, ...]:
    choices = []
    for name, given in listed.items():
        given = literal(given) if isinstance(given, Written) else given
        if given is not False:
            cls, key = registry.get(name), f"{registry.kind}s.{name}"
            options = section({key: None if given is True else given}, key)
            # The run supplies a logger's folder.
            supplied = {"save_dir": ""} if "save_dir" in accepted_by(cls) else {}
            checked = check_options(cls, supplied | options, f"{key}.")
            choices.append(Choice(name, plain({option: checked[option] for option in options})))
    return tuple(choices)


def _check_keys(settings: Settings, schemas: dict[str, Factory]) -> None:
    """Refuse an unknown key with the nearest match, which may be in another section."""
    sections = [*schemas, *LISTED_SECTIONS, "method"]
    known = [*options_of(TopLevel), *sections, "model.name", "data.name"]
    known += [f"{name}.{key}" for name, schema in schemas.items() for key in accepted_by(schema)]
    for key in flatten(settings):
        key = ".".join(key.split(".")[:2])
        head, _, last = key.rpartition(".")
        if head == "trainer" and last in OWNED:
            raise UserError(f"{key} cannot be set: {OWNED[last]}.")
        if key in known or head in (*LISTED_SECTIONS, "method"):
            continue
        same = "lr" if last == "learning_rate" else last
        if elsewhere := [other for other in known if other.endswith(f".{same}")]:
            raise UserError(f"Unknown key '{key}'. Did you mean '{elsewhere[0]}'?")
        if head and head not in sections:
            raise unknown("group of settings", head, sections)
        raise unknown("key", key, [other for other in known if other.rpartition(".")[0] == head])
