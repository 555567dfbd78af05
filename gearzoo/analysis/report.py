"""`gearzoo report`: one self-contained HTML page about some runs."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from gearzoo.analysis import compare, overall, plots, wording
from gearzoo.analysis.embedding import layer_embeddings
from gearzoo.analysis.page import Page, Section
from gearzoo.analysis.runs import Finished, find_runs
from gearzoo.config.overrides import Overrides, Plugins, Settings, parse_overrides, section
from gearzoo.config.run import WandbSettings
from gearzoo.config.schema import build
from gearzoo.core.batch import Batch
from gearzoo.core.errors import UserError
from gearzoo.core.files import digest
from gearzoo.core.metrics import is_fraction
from gearzoo.core.plugins import is_approved, load_plugins
from gearzoo.core.registry import MODELS
from gearzoo.core.tables import Rows
from gearzoo.data.factory import create_data
from gearzoo.data.module import VibrationData
from gearzoo.models.checkpoint import load_model
from gearzoo.models.classifier import Classifier
from gearzoo.runs.tracking import Tracker

_EMBEDDED_WINDOWS, _MOST_CONDITION_VALUES = 300, 24


@dataclass(frozen=True)
class ReportSettings(Plugins):
    #: The page, or a folder for `report.html`. By default, the first folder given.
    output: str | None = None


def report(folders: Iterable[str | Path] | str | Path, overrides: Overrides = ()) -> Path:
    """Write one self-contained page, send its figures to W&B, and return the page's path.

    Args:
        folders: Run folders, or folders above them.
        overrides: `output`, `plugins`, `wandb.*`, and `data.root` if the data has moved.

    Example:
        >>> gearzoo.report("runs", ["output=page.html"])
        PosixPath('page.html')
    """
    folders = [folders] if isinstance(folders, str | Path) else list(folders)
    tree = parse_overrides(overrides)
    options = build(ReportSettings, {k: v for k, v in tree.items() if k not in ("wandb", "data")})
    runs = find_runs(folders)
    stored = section(runs[0].config(), "wandb") | {"upload_signals": False}
    tracking = build(WandbSettings, stored | section(tree, "wandb"), "wandb.")
    page = Page("report", options.output or folders[0], "report.html")
    with plots.style():
        ranking = compare.rank(runs)
        tables = compare.by_test_data(ranking)
        sections = [*map(_overall, compare.overall_tables(ranking)), *map(_ranking, tables)]
        notes = ["These runs' test data differ, so each comparison ranks its own."] * (
            len(tables) > 1
        )
        by_name, shown = {run.name: run for run in runs}, set[tuple[str, str]]()
        sections += [
            _details(by_name[row["name"]], section(tree, "data"), shown) for row in ranking
        ]
    html = page.write(sections, notes)
    with Tracker(tracking, page.path.parent.resolve()) as tracker:
        images = partial(_images, sections, tracking.upload_signals)
        tracker.log(digest(html), images, name="report", job_type="report")
    return page.path


def _overall(places: list[overall.Overall]) -> Section:
    rows = [overall.readable(place) for place in places]
    found = Section("Overall", overall.title(places), places[0]["simulated"], {"": rows})
    found.notes.append(overall.EXPLANATION)
    figure = plots.comparison({place["name"]: place for place in places}, "tests")
    found.add("overall", "Means over the tests, with 95 % intervals.", figure)
    return found


def _ranking(rows: list[compare.Ranked]) -> Section:
    subtitle, table = rows[0]["test_data"], [compare.readable(row) for row in rows]
    found = Section("Comparison", subtitle, subtitle.startswith("SIMULATED"), {"": table})
    found.notes.append(compare.EXPLANATION)
    figure = plots.comparison({row["name"]: row for row in rows}, "seeds")
    found.add("comparison", "Means over seeds, with 95 % intervals.", figure)
    return found


def _details(run: Finished, location: Settings, shown: set[tuple[str, str]]) -> Section:
    summary, results = run.summary, run.results()
    names = [name for name in summary["metrics"] if name.startswith("test/") and is_fraction(name)]
    tables: dict[str, Rows] = {"": wording.metric_rows(summary["metrics"], names)}
    if wrong := wording.wrong_file_rows(summary):
        tables["Recordings that went wrong"] = wrong
    section = Section(run.name, run.test_data, summary["data"]["simulated"], tables)
    section.notes += wording.remarks(summary)
    caption = "Loss and accuracy: the mean over seeds, in a band from the lowest to the highest."
    section.add("curves", caption, plots.curves(run.histories()))
    matrix = plots.confusion(summary["data"]["classes"], summary["confusion"])
    section.add("confusion", "Confusion matrix on the test split, over all seeds.", matrix)
    by_seed = [result["accuracy_by"] for result in results]
    conditions = {
        name: {
            value: [found[name][value] for found in by_seed if value in found[name]]
            for value in values
        }
        for name, values in (by_seed[0] if by_seed else {}).items()
        if 0 < len(values) <= _MOST_CONDITION_VALUES
    }
    if conditions:
        caption = f"Test accuracy by {' and '.join(conditions)}, with 95 % intervals."
        section.add("conditions", caption, plots.by_condition(conditions))
    model = MODELS.get(summary["model"]) if summary["model"] in MODELS.names() else None
    if results and model and issubclass(model, Classifier):
        for chart in model.charts(results[0]["diagnostics"]):
            section.add(chart.key, chart.caption, plots.chart(chart))
    try:
        _add_signal_figures(section, run, location, shown)
    except UserError as error:
        section.notes.append(f"Waveforms or t-SNE are left out: {error}")
    return section


def _add_signal_figures(
    section: Section, run: Finished, location: Settings, shown: set[tuple[str, str]]
) -> None:
    """The figures that need the data itself. t-SNE is drawn once per model and dataset."""
    config, described = run.config(), run.summary["data"]
    wanted = {("waveforms", described["name"]), (run.summary["model"], described["name"])} - shown
    if not wanted:
        section.notes.append("This model's t-SNE is shown with its first run, above.")
        return
    load_plugins(filter(is_approved, config["plugins"]))
    offline = {"download": False} if "download" in config["data"] else {}
    data = create_data(**config["data"] | offline | location)
    if data.describe()["fingerprint"] != described["fingerprint"]:
        raise UserError("the data has changed since the run. Give the original with data.root.")
    windows, labels = _sample(data).pair
    if ("waveforms", described["name"]) in wanted:
        examples = {
            data.spec.classes[y]: windows[labels == y][0, 0].numpy() for y in labels.unique()
        }
        figure = plots.waveforms(examples, None if data.turns else data.spec.sample_rate)
        section.add("waveforms", "Waveforms by class: a test window's first channel.", figure)
        by_class = {data.spec.classes[y]: windows[labels == y].numpy() for y in labels.unique()}
        caption = "Mean spectra by class, of the test windows."
        section.add("spectra", caption, plots.mean_spectra(by_class, data.spec))
        shown.add(("waveforms", described["name"]))
    if len(labels) > 4:
        model = load_model(run.folder.model)
        data.serve(model.spec, model.required_orders)
        layers = layer_embeddings(model, _sample(data))
        caption = f"t-SNE of {len(labels)} test windows, layer by layer, in the best seed's model."
        section.add("tsne", caption, plots.embeddings(layers, labels.numpy(), data.spec.classes))
        shown |= wanted


def _sample(data: VibrationData) -> Batch:
    windows = data.windows["test"].shuffled()
    labels, share = data.labels(windows), max(1, _EMBEDDED_WINDOWS // data.spec.num_classes)
    chosen = np.concatenate([np.flatnonzero(labels == y)[:share] for y in np.unique(labels)])
    return Batch.join(list(data.loader(windows[chosen])))


def _images(sections: list[Section], signals: bool) -> dict[str, object]:
    import wandb
    from PIL import Image

    return {
        f"{picture.key}/{number}": wandb.Image(
            Image.open(io.BytesIO(picture.png)), caption=f"{section.title}: {picture.caption}"
        )
        for number, section in enumerate(sections, 1)
        for picture in section.pictures
        if signals or picture.key not in ("waveforms", "spectra")
    }
