"""A report: one HTML file that opens offline, with its tables again as Markdown and LaTeX.

    page = Page("Which model to use", "EASE ranks best.", about="1,355 learners")
    page.table(metrics, "Accuracy on the test steps", best={"HR@10": "max"})
    page.section("Learning curves", "A paragraph under the heading.")
    with page.figure("Validation NDCG by epoch") as axes:
        axes.plot(epochs, scores, label="ackrec")
    page.reproduce("ackrec evaluate data --out report", settings, dataset.fingerprint())
    with whole_folder(out, "evaluate") as staged:
        page.write(staged, metrics=metrics)

Blocks appear in the order of the calls; those before the first section stand with the finding.
Every string is plain text, and is escaped here.
"""

import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from ackrec.reports.tables import Best, ReportTable, shown_text
from ackrec.settings import Settings, as_toml
from data_pipeline.tables.writing import write_result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIBRARIES = ("numpy", "scipy", "pandas", "torch", "torch-geometric", "gensim")
_LATEX_HEADER = "% Needs \\usepackage{booktabs}; Chinese names need XeLaTeX and the ctex package.\n"


class Page:
    """Builds a report block by block. `finding` is its first sentence."""

    def __init__(self, title: str, finding: str, about: str = "") -> None:
        self.title, self.finding, self.about = title, finding, about
        self._blocks: list[tuple[str, Any]] = []

    def section(self, heading: str, *paragraphs: str) -> None:
        """Start a section, which the list of contents links to."""
        self._blocks.append(("section", heading))
        self.text(*paragraphs)

    def subsection(self, heading: str, *paragraphs: str) -> None:
        self._blocks.append(("subsection", heading))
        self.text(*paragraphs)

    def text(self, *paragraphs: str) -> None:
        self._blocks += [("text", paragraph) for paragraph in paragraphs if paragraph]

    def note(self, text: str) -> None:
        """Add a highlighted caveat."""
        self._blocks.append(("note", text))

    def code(self, text: str) -> None:
        """Add lines that are to be typed as they are."""
        self._blocks.append(("code", text))

    def template(self, name: str, **values: Any) -> None:
        """Add a part that has a template of its own, which gets the values as `content`."""
        self._blocks.append(("template", {"template": name, **values}))

    def bullets(self, items: Iterable[str]) -> None:
        """Add a list, unless it is empty."""
        if listed := list(items):
            self._blocks.append(("bullets", listed))

    def facts(self, facts: Mapping[str, Any]) -> None:
        """Add labelled values, such as {"Learners": 1355, "Split": "last"}."""
        self._blocks.append(("facts", {name: shown_text(value) for name, value in facts.items()}))

    def table(
        self,
        frame: pd.DataFrame,
        caption: str,
        formats: Mapping[str, str] | None = None,
        best: Best | None = None,
    ) -> None:
        """Add a table of the frame's columns, without its index.

        `formats` gives a column a format such as ".1%"; otherwise floats get three places.
        `best` puts a column's "max" or "min" in bold, also among cells from `tables.interval`.
        """
        self._blocks.append(
            ("table", ReportTable.from_frame(frame, caption, formats or {}, best or {}))
        )

    @contextmanager
    def figure(self, caption: str, height: float = 3.0, wide: bool = False) -> Iterator["Axes"]:
        """Yield Matplotlib axes, `height` inches tall. Whatever has a `label` gets a legend.

        Figures in a row stand two abreast, and one under the other on a phone, so use several
        in place of subplots. A `wide` one fills the row, and is laid out again for a phone.
        """
        from ackrec.reports import figures  # Matplotlib is slow to load

        with figures.drawing(figures.WIDE if wide else figures.NARROW, height) as axes:
            yield axes
            drawn = {"svg": figures.svg(axes), "caption": caption, "wide": wide}
            drawn["narrow_svg"] = figures.narrow_svg(axes) if wide else ""
        if not self._blocks or self._blocks[-1][0] != "figures":
            self._blocks.append(("figures", []))
        self._blocks[-1][1].append(drawn)

    def reproduce(
        self,
        command: str,
        settings: Mapping[str, Settings],
        fingerprint: str,
        libraries: Iterable[str] = _LIBRARIES,
    ) -> None:
        """Add the closing section: the command, the versions, and the settings by model."""
        self.section("Reproduce this")
        self.code(command)
        versions = [f"{name} {version(name)}" for name in ("ackrec", *libraries)]
        self.facts(
            {
                "Data fingerprint": fingerprint,
                "Versions": ", ".join([*versions, f"Python {platform.python_version()}"]),
            }
        )
        if settings:
            self.subsection("Settings")
            values = {model: given.model_dump(mode="json") for model, given in settings.items()}
            self.code(as_toml(values))

    def html(self) -> str:
        return _templates().get_template("page.html").render(page=self, blocks=self._blocks)

    def save(self, path: Path) -> None:
        """Write the page alone."""
        path.write_text(self.html(), encoding="utf-8", errors="replace", newline="\n")

    def write(self, folder: Path, **results: pd.DataFrame) -> None:
        """Write report.html, tables.md, tables.tex, and each of the `results` as NAME.csv."""
        for name, frame in results.items():
            write_result(frame, folder / f"{name}.csv")
        self.save(folder / "report.html")
        tables = [table for kind, table in self._blocks if kind == "table"]
        for name, text in {
            "tables.md": "\n".join(table.markdown() for table in tables),
            "tables.tex": "\n".join([_LATEX_HEADER, *(table.latex() for table in tables)]),
        }.items():
            (folder / name).write_text(text, encoding="utf-8", errors="replace", newline="\n")


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("ackrec.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
