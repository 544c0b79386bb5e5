"""One LaTeX table of several studies, with their data sets side by side."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ackrec.metrics import answers
from ackrec.metrics.significance import ALPHA, LEARNERS_ONLY
from ackrec.reports.findings import is_ahead, measure_name, rows_for
from ackrec.reports.tables import latex_text, shown_text
from ackrec.studies.comparison import MEASURES, Comparison, Measure
from data_pipeline.base.messages import InputError, unknown, warn
from data_pipeline.base.output import whole_file
from data_pipeline.tables import reading
from data_pipeline.tables.formulas import unescaped

if TYPE_CHECKING:
    from ackrec.studies.tracing import TracerEvaluation

Result: TypeAlias = "Comparison | TracerEvaluation | str | os.PathLike[str]"


class _Kind(NamedTuple):
    """What differs between the tables of recommenders and of tracers."""

    measures: Sequence[Measure]
    defaults: tuple[str, ...]
    caption: str
    test: str


# By the column of `metrics` that says what a metric is taken over.
_KINDS = {
    "candidates": _Kind(
        MEASURES, ("sampled HR@10", "full NDCG@10"), "Ranking of held-out activity.", "t-test"
    ),
    "subset": _Kind(
        [(subset, metric) for subset in ("all", "cold") for metric in answers.METRICS],
        ("all AUC", "all accuracy"),
        "Prediction of held-out answers.",
        "bootstrap",
    ),
}
_LOWER_IS_BETTER = set(answers.METRICS) - set(answers.HIGHER_IS_BETTER)
_COMMANDS = "Give a folder from `ackrec evaluate`, `ablate` or `kt evaluate`."
_LABEL = re.compile(r"[A-Za-z0-9:._/-]+")
_QUERY_ID = re.compile(rb"([a-z]+)-[0-9a-f]{4}-[0-9]+,")
_NOT_LATIN = re.compile(r"[^\x00-\u017f\u2010-\u2027]")
# Each mark's LaTeX, and how its meaning ends.
_MARKS = {
    "*": (r"$^{*}$", "."),
    "†": (r"$^{\dagger}$", " in this run; with one seed, the test does not cover training."),
}


@dataclass(frozen=True, repr=False)
class PaperTable:
    """The result of `paper_table`."""

    # data, model or setting, candidates or subset, metric, value, best, mark
    cells: pd.DataFrame
    caption: str
    label: str
    input_files: tuple[Path, ...]

    def latex(self) -> str:
        """The table as LaTeX, which needs the booktabs package."""
        row, among = self.cells.columns[1:3]
        cells = self.cells.assign(text=list(map(_cell, self.cells.itertuples())))
        columns = cells[["data", among, "metric"]].drop_duplicates()
        grid = cells.pivot(index=row, columns=list(columns), values="text")
        grid = grid.loc[cells[row].unique(), pd.MultiIndex.from_frame(columns)].fillna("--")
        names = columns["data"].unique()
        width = len(columns) // len(names)
        spans = [rf"\multicolumn{{{width}}}{{c}}{{{_text(name)}}}" for name in names]
        starts = range(2, len(columns) + 2, width)
        over = [] if set(columns[among]) == {"all"} else [columns[among].str.capitalize().tolist()]
        lines = [
            r"% Needs \usepackage{booktabs}. With graphicx too, it shrinks to fit the line.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{self._whole_caption()}}}",
            rf"\label{{{self.label}}}",
            r"\medskip",
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'c' * len(columns)}}}",
            r"\toprule",
            _row("", spans),
            " ".join(rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start in starts),
            *(_row("", texts) for texts in over),
            _row(row.capitalize(), columns["metric"].str.replace("log_", "log ").tolist()),
            r"\midrule",
            *(_row(_text(name), texts.tolist()) for name, texts in grid.iterrows()),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the LaTeX to the file `path`."""
        with whole_file(Path(path), self.input_files) as staged:
            staged.write_text(self.latex(), encoding="utf-8", newline="\n")

    def _whole_caption(self) -> str:
        row, among = self.cells.columns[1:3]
        test = f"paired {_KINDS[among].test}, Holm's correction, $p < {ALPHA}$"
        meanings = [
            f"{code}Ahead of every other {row} ({test}){ending}"
            for mark, (code, ending) in _MARKS.items()
            if (self.cells["mark"] == mark).any()
        ]
        caption = _text(self.caption) + "." * (self.caption.strip()[-1] not in ".?!。")
        return " ".join([caption, "The best in each column is in bold.", *meanings])


def paper_table(
    results: Mapping[str, Result],
    metrics: str | Sequence[str] | None = None,
    caption: str | None = None,
    label: str = "tab:results",
) -> PaperTable:
    """Set several studies side by side, with a row per model or setting.

    Args:
        results: By the data set's name, a result of `evaluate`, `ablate` or `evaluate_tracers`, or
            the folder that it was written to. All are of one kind.
        metrics: The columns of each data set, such as "list Recall@10". By default, "sampled
            HR@10" and "full NDCG@10"; for tracers, "all AUC" and "all accuracy".
        caption: The caption, as plain text. The meaning of bold and of the marks is added.
        label: The LaTeX label.

    Returns:
        The table, with its figures in `cells`.
    """
    if not isinstance(results, Mapping) or not results:
        raise InputError('Give the results by their data\'s name, as {"OULAD": "results/oulad"}.')
    if not _LABEL.fullmatch(label):
        raise InputError(f'The label "{label}" may hold only letters, digits and : . _ / -')
    studies = {str(name): _figures(result) for name, result in results.items()}
    (first, keys), *others = ((name, _keys(study.metrics)) for name, study in studies.items())
    for name, its_keys in others:
        if its_keys != keys:
            raise InputError(f"{first} and {name} come from different commands. Make two tables.")
    splits = {name: study.split for name, study in studies.items() if study.split}
    if len(set(splits.values())) > 1:
        each = ", ".join(f"{split} for {name}" for name, split in splits.items())
        warn(f"The splits differ: {each}. Say so in the caption.")
    kind = _KINDS[keys[1]]
    asked = [metrics] if isinstance(metrics, str) else metrics or kind.defaults
    measures = list(dict.fromkeys(_measure(name, kind) for name in asked))
    parts = [_column(name, study, m) for name, study in studies.items() for m in measures]
    files = tuple(file for study in studies.values() for file in study.files)
    caption = (caption or "").strip() or kind.caption
    table = PaperTable(pd.concat(parts, ignore_index=True), caption, label, files)
    if found := _NOT_LATIN.search(table.latex()):
        warn(f'pdfLaTeX cannot set "{found[0]}". Use XeLaTeX or LuaLaTeX, and a font that has it.')
    return table


class _Figures(NamedTuple):
    metrics: pd.DataFrame
    tests: pd.DataFrame
    files: Sequence[Path]
    split: str | None


def _keys(metrics: pd.DataFrame | reading.Cells) -> list[str]:
    """The columns that name a figure's row, what it is taken over, and its metric."""
    row = "setting" if "setting" in metrics.columns else "model"
    return [row, "subset" if "subset" in metrics.columns else "candidates", "metric"]


def _measure(name: str, kind: _Kind) -> Measure:
    known = {measure_name(measure): measure for measure in kind.measures}
    typed = str(name).lower().split()
    for written, measure in known.items():
        if written.lower().split() in (typed, ["all", *typed]):
            return measure
    raise unknown("metric", str(name), known)


def _figures(result: Result) -> _Figures:
    if isinstance(result, str | os.PathLike):
        return _from_folder(Path(result))
    if isinstance(result, Comparison):
        split = _split_name(result.split.kind, result.protocol.by == "video")
        return _Figures(result.metrics, result.tests, result.protocol.input_files, split)
    # Imported late, since the tracers need torch.
    from ackrec.studies.tracing import TracerEvaluation

    if not isinstance(result, TracerEvaluation):
        raise InputError(f"A {type(result).__name__} is not the result of a study, or its folder.")
    return _Figures(result.metrics, result.tests, result.dataset.files, result.split)


def _from_folder(folder: Path) -> _Figures:
    paths = [folder / "metrics.csv", folder / "tests.csv"]
    for path in paths:
        if not path.is_file():
            raise InputError(f"{folder} has no {path.name}. {_COMMANDS}")
    values, tests = (reading.read_cells(path, ["metric"]) for path in paths)
    keys = _keys(values)
    metrics = _frame(values, keys, "value")
    if metrics.duplicated(keys).any():
        raise InputError(f"{paths[0]} repeats a {keys[0]}. {_COMMANDS}")
    compared = _frame(tests, [*keys, "against", "covers"], "p_adjusted")
    return _Figures(metrics, compared, paths, _split_of(folder / "ranks.csv"))


def _split_of(ranks: Path) -> str | None:
    """The split that the first query's id names. The file may have been withheld."""
    if not ranks.is_file():
        return None
    with ranks.open("rb") as file:
        header, found = file.readline(), _QUERY_ID.search(file.readline())
    return _split_name(found[1].decode(), b"video_id" in header) if found else None


def _split_name(kind: str, is_by_video: bool) -> str:
    return kind + " by video" * is_by_video


def _frame(cells: reading.Cells, texts: Sequence[str], number: str) -> pd.DataFrame:
    *found, figures = cells.require(*texts, number, remedy=_COMMANDS)
    columns = {
        name: unescaped(reading.ids(cells, column))
        for name, column in zip(texts, found, strict=True)
    }
    return pd.DataFrame(columns | {number: reading.numbers(cells, figures)})


def _column(name: str, study: _Figures, measure: Measure) -> pd.DataFrame:
    row, among, _ = keys = _keys(study.metrics)
    rows, tests = (rows_for(frame, measure, among) for frame in (study.metrics, study.tests))
    if rows["value"].isna().all():
        raise InputError(
            f"{name} has no figure for {measure_name(measure)}. Choose another metric."
        )
    # Judged on the digits shown, so that cells which read the same are treated the same.
    shown = rows["value"].map("{:.3f}".format).astype(float)
    is_best = shown == (shown.min() if measure[1] in _LOWER_IS_BETTER else shown.max())
    mark = "†" if (tests["covers"] == LEARNERS_ONLY).any() else "*"
    is_marked = rows[row].isin(tests["against"]) & is_ahead(tests).all()
    marked = rows.assign(data=name, best=is_best, mark=np.where(is_marked, mark, ""))
    return marked[["data", *keys, "value", "best", "mark"]]


def _cell(cell: tuple) -> str:
    *_, value, is_best, mark = cell
    # The mark takes no width, so that the digits stay in line.
    raised = rf"\rlap{{{_MARKS[mark][0]}}}" if mark else ""
    return latex_text(shown_text(value), is_best) + raised


def _text(text: str) -> str:
    return latex_text(shown_text(text))


def _row(first: str, rest: Sequence[str]) -> str:
    return " & ".join([first, *rest]) + r" \\"
