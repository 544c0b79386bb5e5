"""A table's cells as text, and that text as Markdown and LaTeX."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import pandas as pd

from data_pipeline.base.messages import printable

Best = Mapping[str, Literal["max", "min"]]

_MISSING = "–"
_FIGURE = re.compile(r"([+-]?[\d,]*\.?\d+)%?( \[.*\])?")  # a number, perhaps with its interval
_MARKDOWN = re.compile(r"([\\`*_\[\]|~$#!@:])")
_HTML = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# pandas' own escaping leaves out captions, and characters such as < and |.
_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # After a line break, LaTeX would read `[` and `*` as options of the break.
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "−": "$-$",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
    }
)


def interval(value: float, low: float, high: float, spec: str = ".3f") -> str:
    """Format as `0.781 [0.762, 0.799]`, or as the value alone where it has no interval."""
    bounds = "" if pd.isna(low) or pd.isna(high) else f" [{low:{spec}}, {high:{spec}}]"
    return _MISSING if pd.isna(value) else f"{value:{spec}}{bounds}"


def p_text(p: float) -> str:
    return _MISSING if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"


def shown_text(value: Any, spec: str | None = None) -> str:
    """Format a value on one line: counts with separators, other numbers to three places."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return _MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, Real):
        return format(value, spec or ("," if isinstance(value, Integral) else ",.3f"))
    return " ".join(printable(str(value)).split())


@dataclass(frozen=True)
class Column:
    header: str
    cells: list[str]
    bold: list[bool]
    is_numeric: bool


@dataclass(frozen=True)
class ReportTable:
    """A DataFrame's columns, ready to show. The index is left out."""

    caption: str
    columns: list[Column]

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, caption: str, formats: Mapping[str, str], best: Best
    ) -> "ReportTable":
        columns = []
        for name, values in frame.items():
            cells = [shown_text(value, formats.get(name)) for value in values]
            found = [_FIGURE.fullmatch(cell) for cell in cells]
            shown = pd.Series([m and float(m[1].replace(",", "")) for m in found], dtype=float)
            # Judged on the digits shown, so that cells which read the same are treated the same.
            contested = name in best and shown.nunique() > 1
            bold = shown == shown.agg(best[name]) if contested else [False] * len(cells)
            # Text such as the id 007 stays on the left.
            is_numeric = pd.api.types.is_any_real_numeric_dtype(values.infer_objects()) or any(
                match and (match[2] or name in best) for match in found
            )
            columns.append(Column(shown_text(name), cells, list(bold), is_numeric))
        return cls(shown_text(caption), columns)

    def rows(self) -> list[list[tuple[str, bool]]]:
        """Each cell's text, and whether it is bold."""
        columns = (zip(column.cells, column.bold, strict=True) for column in self.columns)
        return [list(row) for row in zip(*columns, strict=True)]

    def markdown(self) -> str:
        lines = [
            [_markdown(column.header) for column in self.columns],
            ["---:" if column.is_numeric else "---" for column in self.columns],
            *([_markdown(*cell) for cell in row] for row in self.rows()),
        ]
        body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return f"Table: {_markdown(self.caption)}\n\n{body}"

    def latex(self) -> str:
        """Export as a `table` that needs the booktabs package."""
        styler = self._escaped(latex_text).style.hide(axis="index")
        return styler.to_latex(
            column_format="".join("r" if column.is_numeric else "l" for column in self.columns),
            caption=latex_text(self.caption),
            position_float="centering",
            hrules=True,
        )

    def _escaped(self, escape: Callable[..., str]) -> pd.DataFrame:
        rows = [[escape(text, bold) for text, bold in row] for row in self.rows()]
        return pd.DataFrame(rows, columns=[escape(column.header) for column in self.columns])


def _markdown(text: str, bold: bool = False) -> str:
    escaped = _MARKDOWN.sub(r"\\\1", text).translate(_HTML)
    return f"**{escaped}**" if bold else escaped


def latex_text(text: str, bold: bool = False) -> str:
    escaped = text.translate(_LATEX)
    return rf"\textbf{{{escaped}}}" if bold else escaped
