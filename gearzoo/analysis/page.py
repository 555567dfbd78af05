"""A self-contained HTML page of tables and figures."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from gearzoo.analysis import plots
from gearzoo.core.files import begins_with, check_replaceable, write_text
from gearzoo.core.tables import Rows, columns_of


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
    simulated: bool = False
    #: By their headings.
    tables: Mapping[str, Rows] = field(default_factory=dict)
    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, key: str, caption: str, figure: Figure) -> None:
        if self.simulated:
            figure.suptitle("simulated data", x=0.995, ha="right", fontsize=8, color="#a33")
        self.pictures.append(Picture(key, caption, plots.png(figure)))


class Page:
    """Creating one refuses a path that holds anything but an earlier page of this kind."""

    def __init__(self, kind: str, place: str | Path, default_name: str) -> None:
        path = Path(place).expanduser()
        self.path = path if path.suffix.lower() in (".html", ".htm") else path / default_name
        self._title = f"gearzoo {kind}"
        ours = begins_with(f"<!doctype html>.*<title>{self._title}</title>")
        check_replaceable(self.path, f"a page of `{self._title}`", ours)

    def write(self, sections: Sequence[Section], notes: Sequence[str] = ()) -> str:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, ""), autoescape=True
        )
        template = templates.get_template("page.html.jinja", globals={"columns_of": columns_of})
        html = template.render(title=self._title, sections=sections, notes=notes)
        write_text(self.path, html)
        return html
