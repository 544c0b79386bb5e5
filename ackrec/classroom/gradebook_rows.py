"""Finding a gradebook's rows that are not students: headings, statistics and preview accounts."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ackrec.classroom.column_names import names_an_id
from ackrec.classroom.gradebook_cells import MarkColumn
from ackrec.classroom.student_names import is_name_column
from data_pipeline.tables.reading.cells import Cells

_STATISTIC = (
    r"totals?|subtotal|sum|averages?|avg|mean|median|mode|range|count|variance|highest|lowest"
    r"|maximum|minimum|s\.?d|st(an)?d(ard)?\.? ?dev(iation)?|std|(upper|lower) quartile|pass rate"
    r"|durchschnitt|mittelwert|summe|standardabweichung|gesamt(durchschnitt)?|moyenne|médiane"
    r"|écart[- ]type|promedio|média|mediana|máximo|mínimo|gemiddelde"
    r"|(班级)?(合计|总计|平均[分值]?|最[高低]分|标准差|中位数|及格率|优秀率)"
)
_HEADING = (
    r"points( possible)?|possible points|(max\.?|full|available) (points|marks?|score)|out of"
    r"|marks available|(due )?date|due|deadline|weight(s|ing)?|category|满分"
    r"|(max\.? ?|maximal)?punkt(e|zahl)|gewichtung|datum|barème|coefficient|puntos( posibles)?"
    r"|pontos|fecha( de entrega)?"
)
_SCOPE = r"(class|overall|grand|course|column|group|section|period)( \w{1,3})?"
_LABEL = (
    rf"(?i)^({_SCOPE} )?({_STATISTIC}|{_HEADING})"
    rf"( (score|mark|grade|points|général|générale|general|{_SCOPE})s?)?\.?( ?\(.*\)| ?%)?:?$"
)
# The title of a part of the class, which stands over its students.
_PART = (
    r"(?i)^((class|group|section|period|block|set|year|grade|room|team|table|cohort|klasse|gruppe"
    r"|classe|groupe|grupo|turma)[ :#-]+(\d\w{0,3}|[a-z]\d*)"
    r"|\d+(st|nd|rd|th) (period|block|hour|grade)|.{0,5}[\da-z一二三四五六七八九十)）][班组]):?$"
)
# These are also people's names, so the row's values must bear them out.
_LABEL_OR_NAME = r"(?i)^(max|min|high|low|top|best|media)\.?:?$"
_PREVIEW_ACCOUNT = (
    r"(?i)^((zz)?(test|demo|sample|preview)[ ,._]*(zz)?(student|user|learner)"
    r"|(zz)?student[ ,._]+(zz)?(test|demo|sample|view)|test(teilnehmer|studierende)\w*"
    r"|estudiante,? de prueba|(de )?prueba, estudiante( de)?|测试学生)$|_previewuser\b"
)
_LETTER = re.compile(r"[^\W\deE]")  # but for that of a number such as 1E2
_SAMPLED = 200
_EDGE = 12  # rows at the top and at the bottom, which are also judged by their values
_MOST_OPENING_ROWS = 4
_LARGEST_SHEET = 5_000  # rows; nobody types formulas under a longer table
_MOST_COLUMNS = 0.8
_COINCIDENCE = 1e-4


def other_rows(
    cells: Cells, key: str, marks: Mapping[str, MarkColumn], names: pd.Series
) -> dict[int, str]:
    """Return the position and the label of each row that is not a student, in order."""
    sheet = _Sheet(cells, key, marks)
    found = sheet.labelled_rows()
    if len(cells) <= _LARGEST_SHEET and len(found) < len(cells):
        found |= sheet.part_titles()
        found |= sheet.heading_rows(found)
        found |= sheet.opening_rows(found)
        found |= sheet.closing_rows(found)
    labels = {row: sheet.label(row) for row in found}
    for texts in (pa.array(names), *map(cells.text, sheet.identities)):
        for row in np.flatnonzero(pc.match_substring_regex(texts, _PREVIEW_ACCOUNT)).tolist():
            labels[row] = names.iloc[row] or sheet.label(row)
    return dict(sorted(labels.items())) if len(labels) < len(cells) else {}


@dataclass(frozen=True)
class _Sheet:
    cells: Cells
    key: str
    marks: Mapping[str, MarkColumn]

    @cached_property
    def identities(self) -> list[str]:
        """The columns that tell students apart: the key, ids, names and addresses."""
        found = [self.key]
        for name in self.cells.columns:
            texts = self.cells.text(name)[:_SAMPLED].to_pylist()
            distinct = set(texts) - {""}
            if not (names_an_id(name) or is_name_column(name)):
                distinct = {text for text in distinct if " " not in text and _LETTER.search(text)}
            middle = texts[len(texts) // 3 : 2 * len(texts) // 3]
            is_filled = middle.count("") <= 0.1 * len(middle)
            if name != self.key and is_filled and len(distinct) > 0.6 * len(texts):
                found.append(name)
        return found

    @cached_property
    def values(self) -> np.ndarray:
        """The columns that hold mostly numbers, (rows, columns)."""
        columns = [
            column.values
            for name, column in self.marks.items()
            if name not in self.identities
            and np.isfinite(column.values).sum() > column.is_stray.sum()
        ]
        return np.column_stack(columns) if columns else np.zeros((len(self.cells), 0))

    def label(self, row: int) -> str:
        texts = (self.cells.shown(name, row) for name in self.cells.columns)
        worded = (text for text in texts if any(map(str.isalpha, text)))
        return next(worded, f"row {self.cells.rows([row])}")

    def labelled_rows(self) -> set[int]:
        """Rows anywhere that are labelled as a statistic or a heading, and name nobody."""
        found: set[int] = set()
        doubtful: set[int] = set()
        for name in dict.fromkeys([*list(self.cells.columns)[:3], self.key]):
            texts = self.cells.text(name)
            for pattern, rows in ((_LABEL, found), (_LABEL_OR_NAME, doubtful)):
                matched = np.flatnonzero(pc.match_substring_regex(texts, pattern)).tolist()
                rows.update(row for row in matched if self._names_nobody(row, name))
        if doubtful:
            statistics = self._statistics(found | doubtful)
            found |= {row for row in doubtful if self._is_extreme(row, statistics)}
        return found

    def part_titles(self) -> set[int]:
        """Rows that hold only a title such as "Period 2", unless such rows have marks too."""
        for name in dict.fromkeys([next(iter(self.cells.columns)), self.key]):
            rows = np.flatnonzero(pc.match_substring_regex(self.cells.text(name), _PART)).tolist()
            others = [other for other in self.cells.columns if other != name]
            if rows and not any(self.cells.shown(other, row) for row in rows for other in others):
                return set(rows)
        return set()

    def heading_rows(self, known: set[int]) -> set[int]:
        """Rows under the header with no student's details, and full marks, dates or flags."""
        found: set[int] = set()
        for row in range(min(_EDGE, len(self.cells) - 1)):
            if row in known:
                continue
            if not self._lacks_details(row):
                break
            values, highest = self.values[row], self._statistics(known | found | {row})["max"]
            given = np.isfinite(values)
            has_words = any(
                column.is_stray[row] and column.is_stray.mean() < 0.5
                for name, column in self.marks.items()
                if name not in self.identities
            )
            # Extra credit can put a student above the full marks of a column.
            is_full = given.any() and np.mean(~(values < highest)[given]) >= _MOST_COLUMNS
            if not (is_full or has_words or (row + 1 in known and not given.any())):
                break
            found.add(row)
        return found

    def opening_rows(self, known: set[int]) -> set[int]:
        """Rows under the header, whatever their labels, with dates or means and any full marks."""
        for count in range(min(_MOST_OPENING_ROWS, len(self.cells) - 3), 0, -1):
            block = set(range(count))
            statistics = self._statistics(known | block)
            plain = {row for row in block if self._is_dates(row) or self._is_mean(row, statistics)}
            full = {
                row
                for row in block - plain
                if (self.values[row] >= statistics["max"]).all()
                and not self._is_like_a_student(row, known | block)
            }
            is_nobody = all(self._has_a_label_alone(row) for row in block - known)
            if plain and len(full) <= 1 and block <= known | plain | full and is_nobody:
                return block
        return set()

    def closing_rows(self, known: set[int]) -> set[int]:
        """Rows at the end that are footnotes, or hold statistics of the rows above them."""
        count = len(self.cells)
        for first in range(max(3, count - _EDGE), count):
            block = range(first, count)
            statistics = self._statistics(known | set(block))
            opens = first in known or self._is_footnote(first) or self._is_mean(first, statistics)
            opens = opens or (self._lacks_details(first) and self.values.shape[1] > 2)
            opens = opens or self._opens_with_an_extreme(block, known, statistics)
            if opens and all(
                row in known
                or self._is_footnote(row)
                or self._is_rates(row)
                or any(self._equals(row, values) for values in statistics.values())
                for row in block
            ):
                return set(block)
        return set()

    def _opens_with_an_extreme(
        self, block: range, known: set[int], statistics: dict[str, np.ndarray]
    ) -> bool:
        """Whether the first row is the highest or the lowest marks.

        A student's can be, so it takes two signs: the other extreme, the mean, or marks that no
        one student has.
        """
        highest, lowest = (
            [row for row in block if self._equals(row, statistics[name])] for name in ("max", "min")
        )
        if [block[0]] not in (highest, lowest) or not self._has_a_label_alone(block[0]):
            return False
        signs = (
            bool(highest and lowest) and highest != lowest,
            any(self._is_mean(row, statistics) for row in block),
            not all(self._is_like_a_student(row, known | set(block)) for row in highest + lowest),
        )
        return sum(signs) >= 2

    def _is_like_a_student(self, row: int, others: set[int]) -> bool:
        students = np.delete(self.values, list(others), axis=0)
        return bool((students == self.values[row]).all(axis=1).any())

    def _has_a_label_alone(self, row: int) -> bool:
        return len(self.identities) == 1 or self._lacks_details(row)

    def _is_dates(self, row: int) -> bool:
        """Whether, in several columns of marks, it has digits that are no number, and no mark."""
        dates = sum(
            column.is_stray[row] and bool(re.search(r"\d", self.cells.shown(name, row)))
            for name, column in self.marks.items()
            if column.is_stray.sum() < len(self.cells) / 2
        )
        return dates > 1 and not np.isfinite(self.values[row]).any()

    def _is_rates(self, row: int) -> bool:
        """Whether it is in per cent, where the marks above it are not."""
        given = [name for name, column in self.marks.items() if np.isfinite(column.values[row])]
        return bool(given) and all(
            self.cells.shown(name, row).endswith("%")
            and not pc.any(pc.ends_with(self.cells.text(name)[: len(self.cells) // 2], "%")).as_py()
            for name in given
        )

    def _names_nobody(self, row: int, label_column: str) -> bool:
        """Whether the row's other details are empty, or averaged along with the marks."""
        others = (self.cells.shown(name, row) for name in self.identities if name != label_column)
        return all(re.fullmatch(rf"(?i)|[-–—]|#.*!|\d+[.,]\d+|{_SCOPE}", text) for text in others)

    def _lacks_details(self, row: int) -> bool:
        filled = sum(bool(self.cells.shown(name, row)) for name in self.identities)
        return filled < min(2, len(self.identities))

    def _is_footnote(self, row: int) -> bool:
        texts = [text for name in self.cells.columns if (text := self.cells.shown(name, row))]
        is_sentence = re.search(r"^\*|: | = |(\S+ ){6}", texts[0])
        return len(texts) == 1 and bool(is_sentence)

    def _statistics(self, without: set[int]) -> dict[str, np.ndarray]:
        values = np.delete(self.values, list(without), axis=0)
        if not len(values):
            values = np.full((1, values.shape[1]), np.nan)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return {
                "mean": np.nanmean(values, axis=0),
                "sum": np.nansum(values, axis=0),
                "deviation": np.nanstd(values, axis=0),
                "sample deviation": np.nanstd(values, axis=0, ddof=1),
                "median": np.nanmedian(values, axis=0),
                "max": np.nanmax(values, axis=0),
                "min": np.nanmin(values, axis=0),
                "count": np.isfinite(values).sum(axis=0),
            }

    def _rounding(self, row: int) -> np.ndarray:
        """How far each of the row's numbers may be from the one that was rounded to it."""
        places = [len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in self.values[row]]
        return 0.501 * 10.0 ** -np.array(places)

    def _equals(self, row: int, statistic: np.ndarray) -> bool:
        is_close = np.abs(self.values[row] - statistic) <= self._rounding(row)
        return bool(is_close.any() and is_close.mean() >= _MOST_COLUMNS)

    def _is_mean(self, row: int, statistics: dict[str, np.ndarray]) -> bool:
        """Whether it is the mean or the sum, more exactly than a student could be by chance."""
        spread, rounding = statistics["deviation"], self._rounding(row)
        if self._equals(row, statistics["sum"]):
            return bool((self.values[row] > 2 * statistics["max"]).all())
        chance = np.prod(2 * rounding / np.fmax(spread, 2 * rounding))
        is_exact = chance < _COINCIDENCE and (rounding < 0.5).any()
        return bool(is_exact) and self._equals(row, statistics["mean"])

    def _is_extreme(self, row: int, statistics: dict[str, np.ndarray]) -> bool:
        if len(self.identities) > 1:
            return True
        # In one or two columns, a student can well have the highest marks.
        is_telling = self.values.shape[1] > 2 or row >= len(self.cells) - 4
        is_full_marks = row == 0 and bool((self.values[row] >= statistics["max"]).all())
        matches = (self._equals(row, statistics[name]) for name in ("max", "min", "mean"))
        return is_full_marks or (is_telling and any(matches))
