"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from gearzoo.core.errors import UserError
from gearzoo.core.importing import importing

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
AsEnsemble = Annotated[bool, typer.Option("--ensemble", help="Use all seeds of a run's folder.")]


class Kind(StrEnum):
    MODELS = "models"
    DATA = "data"
    METHODS = "methods"
    CALLBACKS = "callbacks"
    LOGGERS = "loggers"
    EXPERIMENTS = "experiments"
    SWEEPS = "sweeps"
    BENCHMARKS = "benchmarks"


@contextmanager
def _importing(*, to_train: bool = False) -> Iterator[None]:
    with importing():
        yield
    if to_train:  # This process only coordinates, and without threads its workers can fork.
        import torch

        torch.set_num_threads(1)


def _load_plugins(settings: list[str]) -> None:
    from gearzoo.config.overrides import Plugins, parse_overrides
    from gearzoo.config.schema import build

    build(Plugins, parse_overrides(settings))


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
    with _importing(to_train=True):
        from gearzoo.cli import summaries
        from gearzoo.runs.train import train
    summary = train(names[0] if names else None, settings)
    summaries.show_training(summary)
    raise typer.Exit(1 if summary["failed"] else 0)


@app.command(context_settings=_TAKES_SETTINGS)
def inspect(
    items: Annotated[list[str], _arguments("PATH... [data.KEY=VALUE]...")], json: AsJson = False
) -> None:
    """Show what is read from files, folders or manifests.

    Settings: data.sample_rate, data.variable, data.channels, data.segments.
    """
    with _importing():
        from gearzoo.cli import listings, printing
        from gearzoo.inference.inspection import inspect
    rows = inspect(*_separate(items))
    printing.show_errors(rows)
    (printing.show_json if json else listings.show_inspection)(rows)
    raise typer.Exit(2 if any("error" in row for row in rows) else 0)


@app.command(context_settings=_TAKES_SETTINGS)
def sweep(file: Annotated[str, _arguments("NAME|FILE")], settings: Settings = None) -> None:
    """Search hyperparameters from a W&B sweep file, with no account."""
    with _importing(to_train=True):
        from gearzoo.cli import summaries
        from gearzoo.experiments.sweep import sweep
    outcome = sweep(file, settings or [])
    summaries.show_sweep(outcome)
    raise typer.Exit(0 if outcome["winner"] and not outcome["winner"]["failed"] else 1)


@app.command(context_settings=_TAKES_SETTINGS)
def benchmark(file: Annotated[str, _arguments("NAME|FILE")], settings: Settings = None) -> None:
    """Run a grid of models, data and protocols."""
    with _importing(to_train=True):
        from gearzoo.cli import summaries
        from gearzoo.experiments.benchmark import benchmark
    outcome = benchmark(file, settings or [])
    summaries.show_benchmark(outcome)
    raise typer.Exit(1 if any(row["failed"] for row in outcome["rows"]) else 0)


@app.command()
def compare(folders: Annotated[list[Path], _arguments("DIR...")], json: AsJson = False) -> None:
    """Rank runs, and test whether their differences are real."""
    with _importing():
        from gearzoo.analysis.compare import compare
        from gearzoo.cli import printing, summaries
    (printing.show_json if json else summaries.show_comparison)(compare(folders))


@app.command(context_settings=_TAKES_SETTINGS)
def report(items: Annotated[list[str], _arguments("DIR... [output=FILE.html]")]) -> None:
    """Write one self-contained HTML page about runs."""
    with _importing():
        from gearzoo.analysis.report import report
    print(report(*_separate(items)))


@app.command(context_settings=_TAKES_SETTINGS)
def evaluate(
    checkpoint: Path, settings: Settings = None, json: AsJson = False, ensemble: AsEnsemble = False
) -> None:
    """Score a trained model on other data, also under noise.

    Example: gearzoo evaluate model.ckpt data.root=DIR snr=[10,0]
    """
    with _importing():
        from gearzoo.cli import printing, summaries
        from gearzoo.inference.evaluate import evaluate
    (printing.show_json if json else summaries.show_evaluation)(
        evaluate(checkpoint, settings or [], ensemble=ensemble)
    )


@app.command()
def predict(
    checkpoint: Path,
    items: Annotated[list[str], _arguments("PATH... [KEY=VALUE]...")],
    json: AsJson = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    windows: Annotated[bool, typer.Option("--windows", help="One row per window.")] = False,
    ensemble: AsEnsemble = False,
    trend: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Plot the score in order of time.")
    ] = None,
) -> None:
    """Diagnose files, folders or manifests with a trained model.

    Settings: data.sample_rate, data.variable, data.channels, data.segments, data.rpm,
    data.orders.NAME, data.pulses_per_turn, data.tachometer, plugins.
    """
    with _importing():
        from gearzoo.cli import listings, printing
        from gearzoo.inference.predict import predict
    if trend:
        from gearzoo.analysis.trend import check_target, plot_trend

        check_target(trend)
    rows = predict(checkpoint, *_separate(items), per_window=windows, ensemble=ensemble)
    printing.show_errors(rows)
    if json:
        printing.show_json(rows)
    else:
        listings.show_predictions(rows, as_csv=csv)
    if trend:
        plot_trend(rows, trend)
    raise typer.Exit(2 if any("error" in row for row in rows) else 0)


@app.command(context_settings=_TAKES_SETTINGS)
def explain(
    items: Annotated[list[str], _arguments("[CHECKPOINT] FILE [KEY=VALUE]...")],
    json: AsJson = False,
) -> None:
    """Write one HTML page about the evidence in a recording.

    Example: gearzoo explain new.wav data.rpm=1797 data.orders.inner=5.415 data.orders.outer=3.585
    """
    paths, settings = _separate(items)
    if len(paths) not in (1, 2):
        raise UserError("explain takes one file, which may follow a checkpoint.")
    with _importing():
        from gearzoo.analysis.explain import explain
        from gearzoo.cli import printing, summaries
    found = explain(paths[-1], settings, model=paths[0] if len(paths) == 2 else None)
    (printing.show_json if json else summaries.show_explanation)(found)


@app.command()
def export(
    checkpoint: Path, out: Path, settings: Settings = None, ensemble: AsEnsemble = False
) -> None:
    """Write one ONNX file: raw windows in, probabilities out."""
    with _importing():
        from gearzoo.inference.export import export
    _load_plugins(settings or [])
    print(export(checkpoint, out, ensemble=ensemble))


@app.command("check-model", context_settings=_TAKES_SETTINGS)
def check_model(name: str, settings: Settings = None) -> None:
    """Check a model against the contract that every model must meet."""
    with _importing():
        from gearzoo.training.contract import check_model
    problems = check_model(name, settings or [])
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
    with _importing():
        from gearzoo.cli import catalogue, listings, printing

        _load_plugins(settings)
        entries = catalogue.entries(kind.value, names)
    show = listings.show_options if names else listings.show_entries
    (printing.show_json if json else show)(entries)
