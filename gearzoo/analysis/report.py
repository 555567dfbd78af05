"""`gearzoo report`: one self-contained HTML page about some runs."""

import base64
import io
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import jinja2
import numpy as np
import torch
from matplotlib.figure import Figure

from gearzoo.analysis import compare, plots
from gearzoo.analysis.embedding import layer_embeddings
from gearzoo.analysis.runs import Finished, find_runs
from gearzoo.config import Overrides, Tree, parse_overrides
from gearzoo.data.module import VibrationData
from gearzoo.errors import UserError
from gearzoo.files import digest, write_text
from gearzoo.models.checkpoint import load_model
from gearzoo.options import check_options
from gearzoo.registry import load_plugins
from gearzoo.tables import Rows, interval, percent
from gearzoo.training import settings
from gearzoo.training.building import open_data
from gearzoo.training.statistics import is_fraction
from gearzoo.training.tracking import Tracker

_EMBEDDED_WINDOWS, _MOST_CONDITION_VALUES = 300, 24


@dataclass(frozen=True)
class ReportSettings:
    #: The page, or a folder for `report.html`. By default, the first folder given.
    output: str | None = None
    plugins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Picture:
    key: str
    caption: str
    png: bytes

    @property
    def uri(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


@dataclass
class Section:
    title: str
    subtitle: str
    simulated: bool
    table: Rows
    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, key: str, caption: str, figure: Figure) -> None:
        if self.simulated:
            figure.suptitle("simulated data", x=0.995, ha="right", fontsize=8, color="#a33")
        self.pictures.append(Picture(key, caption, plots.png(figure)))


def report(folders: Iterable[str | Path] | str | Path, overrides: Overrides = ()) -> Path:
    """Write the page, send its figures to W&B, and return the page's path."""
    folders = [folders] if isinstance(folders, str | Path) else list(folders)
    tree = parse_overrides(overrides)
    tracking = check_options(settings.WandbSettings, settings.section(tree, "wandb"), "wandb.")
    location = settings.section(tree, "data")
    given = {key: value for key, value in tree.items() if key not in ("wandb", "data")}
    options = ReportSettings(**check_options(ReportSettings, given))
    load_plugins(options.plugins)
    runs = find_runs(folders)
    page = Path(options.output or folders[0]).expanduser()
    page = page if page.suffix.lower() in (".html", ".htm") else page / "report.html"
    with plots.style():
        ranking = compare.rank(runs)
        sections = [_ranking(group) for group in compare.by_test_data(ranking)]
        notes = ["These runs' test data differ, so each table ranks its own."] * (len(sections) > 1)
        shown: set[tuple[str, str]] = set()
        by_name = {run.name: run for run in runs}
        sections += [_details(by_name[row["name"]], location, shown) for row in ranking]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    html = templates.get_template("report.html.jinja").render(sections=sections, notes=notes)
    write_text(page, html)
    wandb = asdict(settings.WandbSettings()) | runs[0].config()["wandb"]
    with Tracker(wandb | {"upload_signals": False} | tracking, page.parent.resolve()) as tracker:
        signals = tracking.get("upload_signals", False)
        tracker.log(
            digest(html), lambda: _images(sections, signals), name="report", job_type="report"
        )
    return page


def _ranking(rows: list[Tree]) -> Section:
    subtitle = rows[0]["test_data"]
    table = [compare.readable(row) for row in rows]
    section = Section("Comparison", subtitle, subtitle.startswith("SIMULATED"), table)
    section.notes.append(compare.EXPLANATION)
    section.add("comparison", "Means over seeds, with 95 % intervals.", plots.comparison(rows))
    return section


def _details(run: Finished, location: Tree, shown: set[tuple[str, str]]) -> Section:
    summary, results = run.summary, run.results()
    table = [
        {
            "test metric, %": name.removeprefix("test/"),
            "mean": percent(found["mean"]),
            "std": percent(found["std"]),
            "95 % interval": interval(found["ci95"]),
        }
        for name, found in summary["metrics"].items()
        if name.startswith("test/") and is_fraction(name)
    ]
    section = Section(run.name, run.test_data, summary["data"]["simulated"], table)
    section.notes += [f"Seed {seed} failed: {why}" for seed, why in summary["failed"].items()]
    caption = "Loss and accuracy: the mean over seeds, in a band from the lowest to the highest."
    section.add("curves", caption, plots.curves(run.histories()))
    matrix = plots.confusion(summary["data"]["classes"], summary["confusion"])
    section.add("confusion", "Confusion matrix on the test split, over all seeds.", matrix)
    conditions = {
        name: {
            value: [result["accuracy_by"][name][value] for result in results] for value in values
        }
        for name, values in (results[0]["accuracy_by"] if results else {}).items()
        if 0 < len(values) <= _MOST_CONDITION_VALUES
    }
    if conditions:
        caption = f"Test accuracy by {' and '.join(conditions)}, with 95 % intervals."
        section.add("conditions", caption, plots.by_condition(conditions))
    if results and (by_k := results[0]["diagnostics"].get("silhouettes")):
        figure = plots.silhouettes(by_k, results[0]["diagnostics"]["clusters"])
        section.add("silhouette", "Silhouette against k, for the training windows' means.", figure)
    try:
        _add_signal_figures(section, run, location, shown)
    except UserError as error:
        section.notes.append(f"Waveforms or t-SNE are left out: {error}")
    return section


def _add_signal_figures(
    section: Section, run: Finished, location: Tree, shown: set[tuple[str, str]]
) -> None:
    """The figures that need the data itself. t-SNE is drawn once per model and dataset."""
    config, described = run.config(), run.summary["data"]
    wanted = {("waveforms", described["name"]), (run.summary["model"], described["name"])} - shown
    if not wanted:
        section.notes.append("This model's t-SNE is shown with its first run, above.")
        return
    load_plugins(tuple(filter(settings.is_approved, config["plugins"])))
    offline = {"download": False} if "download" in config["data"] else {}
    data = open_data({"data": config["data"] | offline | location})
    if data.describe()["fingerprint"] != described["fingerprint"]:
        raise UserError("the data has changed since the run. Give the original with data.root.")
    windows, labels = _sample(data)
    if ("waveforms", described["name"]) in wanted:
        examples = {
            data.spec.classes[y]: windows[labels == y][0, 0].numpy() for y in labels.unique()
        }
        figure = plots.waveforms(examples, data.spec.sample_rate)
        section.add("waveforms", "Waveforms by class: a test window's first channel.", figure)
        shown.add(("waveforms", described["name"]))
    if len(labels) > 4:
        layers = layer_embeddings(load_model(run.folder.model), windows)
        caption = f"t-SNE of {len(labels)} test windows, layer by layer, in the best seed's model."
        section.add("tsne", caption, plots.embeddings(layers, labels.numpy(), data.spec.classes))
        shown |= wanted


def _sample(data: VibrationData) -> tuple[torch.Tensor, torch.Tensor]:
    windows = data.windows["test"].shuffled()
    labels, share = data.labels(windows), max(1, _EMBEDDED_WINDOWS // data.spec.num_classes)
    chosen = np.concatenate([np.flatnonzero(labels == y)[:share] for y in np.unique(labels)])
    batches, classes = zip(*data.loader(windows[chosen]))
    return torch.cat(batches), torch.cat(classes)


def _images(sections: list[Section], signals: bool) -> Tree:
    import wandb
    from PIL import Image

    return {
        f"{picture.key}/{number}": wandb.Image(
            Image.open(io.BytesIO(picture.png)), caption=f"{section.title}: {picture.caption}"
        )
        for number, section in enumerate(sections, 1)
        for picture in section.pictures
        if signals or picture.key != "waveforms"
    }
