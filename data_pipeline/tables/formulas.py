"""Keeping a spreadsheet from running the cells of a CSV file, while ids still join."""

import pandas as pd

from data_pipeline.base.messages import counted, first_few, printable, warn
from data_pipeline.base.parameters import parameter

_FORMULA = r"\s*[=+\-@]|[\t\r]"
_UNSIGNED = r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_NUMBER = rf"[+-]?{_UNSIGNED}"
# With no bracket, bar, quote or space, an id can call no function and start no program.
_WORD = r"[+\-@][A-Za-z0-9_.\-]*"
# A spreadsheet still works out a word that is all numbers and cells, such as -2-3 or -A1.
_OPERAND = rf"({_UNSIGNED}|[A-Za-z]{{1,3}}\d{{1,7}})"
_ARITHMETIC = rf"[+\-@]-*{_OPERAND}(-+{_OPERAND})*"


def escape_formulas(frame: pd.DataFrame, exact_ids: bool = False) -> pd.DataFrame:
    """Put an apostrophe before each cell or header that a spreadsheet would take for a formula.

    An id gets one only if it could be run, and never with `exact_ids`. A warning names such ids.
    """
    texts = frame.select_dtypes(["str", "object", "category"]).astype("str")
    id_columns = [name for name in texts if name == "id" or str(name).endswith("_id")]
    formulas = {name: _formulas(texts[name]) for name in texts}
    ids = pd.Series([one for name in id_columns for one in formulas[name]], dtype="str")
    is_harmless = ids.str.fullmatch(_WORD) & ~ids.str.fullmatch(_ARITHMETIC)
    if len(runnable := ids[~is_harmless].unique()):
        outcome = (
            f"Ids are exact in a pipe. For a spreadsheet, write a file with {parameter('out')}."
            if exact_ids
            else "Each got a leading apostrophe. Ids are exact in a pipe, .jsonl and .parquet."
        )
        warn(
            f"A spreadsheet could run {counted(len(runnable), 'id')} as a formula "
            f"({printable(first_few(runnable))}). {outcome}"
        )
    escaped = frame.copy(deep=False)
    for name, found in formulas.items():
        if len(found) and not (exact_ids and name in id_columns):
            # In every column, since an id also stands in for a missing name.
            escaped[name] = _escaped(texts[name], found[~found.isin(ids[is_harmless])])
    header = frame.columns.to_series().astype("str")
    return escaped.set_axis(_escaped(header, _formulas(header)), axis="columns")


def unescaped(ids: pd.api.extensions.ExtensionArray) -> pd.Series:
    """The ids without an apostrophe that `escape_formulas` may have added."""
    return pd.Series(ids).str.replace(r"^'([=+\-@])", r"\1", regex=True)


def _formulas(cells: pd.Series) -> pd.Series:
    """The distinct cells that start as a formula does, other than numbers."""
    found = cells[cells.str.match(_FORMULA)].drop_duplicates()
    return found[~found.str.fullmatch(_NUMBER)] if len(found) else found


def _escaped(cells: pd.Series, formulas: pd.Series) -> pd.Series:
    return cells.mask(cells.isin(formulas), "'" + cells)
