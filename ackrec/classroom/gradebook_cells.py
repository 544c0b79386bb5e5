"""Reading a column of marks, in which a word may stand for missing or excused work."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.base.messages import counted, first_few
from data_pipeline.base.parameters import parameter
from data_pipeline.tables import reading
from data_pipeline.tables.reading.cells import Cells, Column, is_text

_MISSING = (
    r"[-–—.?/]+|na|nan|null|none|#(n/a|div/0!|value!)|m|mi|miss(ing|ed)|abs(ent)?|unexcused"
    r"|n/?s|dn[sfa]|nhi|inc(omplete)?|w|withdrawn|dropped|un(attempted|submitted)|overdue|assigned"
    r"|(not|never)( yet)? (attempted|submitted|started|handed in|turned in|done|taken|completed)"
    r"|no (submission|attempt|grade|mark|score|show)|did not (submit|sit|attend|attempt)"
    r"|fehlt|nicht (abgegeben|erschienen)|non rendu|absente|ausente|np|no (presentado|entregado)"
    r"|i|k\.? ?a|n\.e|non remis|sin entregar|falt(a|ou)|não entregue|assente|non consegnato|afwezig"
    r"|欠席|未提出|缺考|缺交|未交|未提交|旷考"
)
# Work that was not asked of the student, or that waits for the teacher.
_EXCUSED = (
    r"exc?|excused( absence)?|exempt(ed)?|waived|excluded|ill|sick|medical|n/a|n\.a"
    r"|not (available|applicable|assigned)|(needs|requires|awaiting) (grading|marking)"
    r"|in progress|not( yet)? (graded|marked)|un(graded|marked)|pending|submitted|turned in|tb[ad]"
    r"|entschuldigt|befreit|krank|dispensée?|excusée?|exent[oa]|disp|nn|non notée?|dispensad[oa]"
    r"|isent[oa]|esonerat[oa]|vrijstelling|免除|免修|免考|缓考|请假"
)
# Blackboard writes the mark so far in brackets, while another attempt is open.
_MARK_SO_FAR = r"(?i)^(?:needs grading|needs marking|in progress) ?\(([\d.,]+)\)$"
_FRACTION = r"^(?P<mark>\d+(?:[.,]\d+)?) ?/ ?(?P<full>\d+(?:[.,]\d+)?)$"


@dataclass(frozen=True)
class MarkColumn:
    values: np.ndarray  # NaN where there is no number
    is_stray: np.ndarray  # neither a number nor a word for no mark
    is_missing: np.ndarray  # by a word; an empty cell is not marked
    is_excused: np.ndarray

    def keep(self, rows: np.ndarray) -> "MarkColumn":
        return MarkColumn(*(array[rows] for array in vars(self).values()))


def read_marks(
    cells: Cells, name: str, missing: Collection[str], excused: Collection[str]
) -> MarkColumn:
    """Read a column. The words in `missing` and `excused` overrule the usual ones."""
    column = cells.columns[name]
    is_missing, is_excused = np.zeros((2, len(cells)), bool)
    if is_text(column):
        is_word = np.array(pc.match_substring_regex(column, r"^\D"))
        if missing or excused:
            is_word[:] = True
        if is_word.any():
            words = column.filter(is_word)
            told_missing, told_excused = _is_among(words, missing), _is_among(words, excused)
            is_excused[is_word] = told_excused | (_matches(words, _EXCUSED) & ~told_missing)
            is_missing[is_word] = told_missing | _matches(words, _MISSING)
            is_missing &= ~is_excused
            column = pc.if_else(is_missing | is_excused, "", column)
            if pc.any(pc.ends_with(words, ")")).as_py():
                column = pc.replace_substring_regex(column, _MARK_SO_FAR, r"\1")
            cells = replace(cells, columns={**cells.columns, name: column})
    values, is_stray = reading.try_numbers(cells, name)
    if is_text(column) and np.sum(is_stray) > np.isfinite(values).sum():
        cells = replace(cells, columns={**cells.columns, name: _without_full_marks(column)})
        values, is_stray = reading.try_numbers(cells, name)
    return MarkColumn(values, np.asarray(is_stray), is_missing, is_excused)


def _without_full_marks(column: Column) -> Column:
    """Read 17/20 as 17, where all are out of the same number, as dates would not be."""
    full = pc.struct_field(pc.extract_regex(column, _FRACTION), "full").drop_null()
    if len(pc.unique(full)) != 1:
        return column
    return pc.replace_substring_regex(column, _FRACTION, r"\1")


def refuse_stray_words(cells: Cells, name: str, column: MarkColumn, remedy: str = "") -> None:
    if not column.is_stray.any():
        return
    word = cells.shown(name, int(column.is_stray.argmax()))
    if not re.search(r"\d", word):
        remedy += (
            f" If it stands for work that was not handed in, give {parameter('missing', word)}; "
            f"if for excused work, {parameter('excused', word)}."
        )
    cells.refuse(column.is_stray, name, f"is not a number. Correct it, or empty the cell.{remedy}")


def word_notes(cells: Cells, columns: dict[str, MarkColumn]) -> list[str]:
    """Say how each word for no mark was read."""
    notes = []
    for marked, meaning, other in (
        ({name: c.is_missing for name, c in columns.items()}, "missing work", "excused"),
        ({name: c.is_excused for name, c in columns.items()}, "excused or not marked", "missing"),
    ):
        words = [
            word
            for name, rows in marked.items()
            if rows.any()
            for word in cells.text(name).filter(rows).to_pylist()
        ]
        if words:
            quoted = first_few((f'"{word}"' for word in dict.fromkeys(words)), 8)
            notes.append(
                f"Read {quoted} as empty, meaning {meaning} ({counted(len(words), 'cell')}). To "
                f"count a word as {other}, name it with {parameter(other)}."
            )
    return notes


def _matches(words: Column, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(words, rf"(?i)^[(\[]?({pattern})[.)\]]?$"))


def _is_among(words: Column, given: Collection[str]) -> np.ndarray:
    wanted = pa.array([word.strip().lower() for word in given], words.type)
    return np.asarray(pc.is_in(pc.utf8_lower(words), wanted))
