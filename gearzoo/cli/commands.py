"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import gc
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import typer

from gearzoo.errors import UserError

app = typer.Typer(
    help="Diagnose gearbox faults from vibration.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
#: `wandb agent` passes `--a.b=1`, which is a setting and not an option of the command.
_TAKES_SETTINGS = {"ignore_unknown_options": True}


def _arguments(metavar: str) -> Any:
    return typer.Argument(metavar=metavar, show_default=False)


Settings = Annotated[list[str] | None, _arguments("[KEY=VALUE]...")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Kind(StrEnum):
    MODELS = "models"
    DATA = "data"
    EXPERIMENTS = "experiments"
    SWEEPS = "sweeps"
    BENCHMARKS = "benchmarks"


def _load(module: str, *, trains: bool = False) -> ModuleType:
    gc.disable()  # Importing torch and Lightning makes a million objects and no garbage.
    try:
        return import_module(f"gearzoo.{module}")
    finally:
        gc.freeze()
        gc.enable()
        if trains:  # This process only coordinates, and without threads its workers can fork.
            import_module("torch").set_num_threads(1)


def _load_plugins(settings: list[str]) -> None:
    _load("registry").load_plugins_in(_load("config").parse_overrides(settings))


def _separate(items: list[str] | None) -> tuple[list[str], list[str]]:
    """The paths or names, and the settings. A path may hold `=` too."""
    names, settings = list[str](), list[str]()
    for item in items or []:
        is_setting = "=" in item or item.startswith(("{", "--"))
        (settings if is_setting and not _exists(item) else names).append(item)
    return names, settings


def _exists(path: str) -> bool:
    try:
        return Path(path).exists()
    except OSError:
        return False


@app.command(context_settings=_TAKES_SETTINGS)
def train(
    items: Annotated[list[str] | None, _arguments("[EXPERIMENT|FILE.yaml] [KEY=VALUE]...")] = None,
) -> None:
    """Train a model over several seeds, test it, and log to W&B.

    Example: gearzoo train eca_cn_phm2009 data.root=DIR repeats=3
    """
    names, settings = _separate(items)
    if len(names) > 1:
        raise UserError(f"'{names[1]}' is not a setting. Write key=value, with no spaces in lists.")
    summary = _load("training.repeats", trains=True).train(names[0] if names else None, settings)
    _load("cli.printing").show_summary(summary)
    raise typer.Exit(1 if summary["failed"] else 0)


@app.command(context_settings=_TAKES_SETTINGS)
def sweep(file: Annotated[str, _arguments("NAME|FILE")], settings: Settings = None) -> None:
    """Search hyperparameters from a W&B sweep file, with no account."""
    outcome = _load("experiments.sweep", trains=True).sweep(file, settings or [])
    _load("cli.printing").show_sweep(outcome)
    raise typer.Exit(0 if outcome["winner"] and not outcome["winner"]["failed"] else 1)


@app.command(context_settings=_TAKES_SETTINGS)
def benchmark(file: Annotated[str, _arguments("NAME|FILE")], settings: Settings = None) -> None:
    """Run a grid of models, data and protocols."""
    outcome = _load("experiments.benchmark", trains=True).benchmark(file, settings or [])
    _load("cli.printing").show_benchmark(outcome)
    raise typer.Exit(1 if any(row["failed"] for row in outcome["rows"]) else 0)


@app.command()
def compare(folders: Annotated[list[Path], _arguments("DIR...")], json: AsJson = False) -> None:
    """Rank runs, and test whether their differences are real."""
    rows = _load("analysis.compare").compare(folders)
    printing = _load("cli.printing")
    (printing.show_json if json else printing.show_comparison)(rows)


@app.command(context_settings=_TAKES_SETTINGS)
def report(items: Annotated[list[str], _arguments("DIR... [output=FILE.html]")]) -> None:
    """Write one self-contained HTML page about runs."""
    print(_load("analysis.report").report(*_separate(items)))


@app.command(context_settings=_TAKES_SETTINGS)
def evaluate(checkpoint: Path, settings: Settings = None, json: AsJson = False) -> None:
    """Score a trained model on other data, also under noise.

    Example: gearzoo evaluate model.ckpt data.root=DIR data.speeds=[35] snr=[10,0]
    """
    outcome = _load("inference.evaluate").evaluate(checkpoint, settings or [])
    printing = _load("cli.printing")
    (printing.show_json if json else printing.show_evaluation)(outcome)


@app.command()
def predict(
    checkpoint: Path,
    items: Annotated[list[str], _arguments("FILE... [KEY=VALUE]...")],
    json: AsJson = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    windows: Annotated[bool, typer.Option("--windows", help="One row per window.")] = False,
) -> None:
    """Diagnose recordings with a trained model.

    Settings: data.sample_rate, data.variable, data.channels, plugins.
    """
    files, settings = _separate(items)
    rows = _load("inference.predict").predict(checkpoint, files, settings, per_window=windows)
    _load("cli.printing").show_predictions(rows, "json" if json else "csv" if csv else "table")
    raise typer.Exit(2 if any("error" in row for row in rows) else 0)


@app.command()
def export(checkpoint: Path, out: Path, settings: Settings = None) -> None:
    """Write one ONNX file: raw windows in, probabilities out."""
    _load_plugins(settings or [])
    print(_load("inference.export").export(checkpoint, out))


@app.command("check-model", context_settings=_TAKES_SETTINGS)
def check_model(name: str, settings: Settings = None) -> None:
    """Check a model against the contract that every model must meet."""
    problems = _load("training.contract").check_model(name, settings or [])
    for check, problem in problems.items():
        print(f"FAIL  {check}: {problem}" if problem else f"ok    {check}")
    raise typer.Exit(1 if any(problems.values()) else 0)


@app.command("list")
def list_(
    kind: Annotated[Kind, typer.Argument()] = Kind.MODELS,
    items: Annotated[list[str] | None, _arguments("[NAME] [plugins=[...]]")] = None,
    json: AsJson = False,
) -> None:
    """List what is available. With a NAME, show its options and defaults."""
    names, settings = _separate(items)
    _load_plugins(settings)
    entries = _load("cli.catalogue").entries(kind.value, names)
    printing = _load("cli.printing")
    (printing.show_json if json else printing.show_options if names else printing.show_entries)(
        entries
    )
