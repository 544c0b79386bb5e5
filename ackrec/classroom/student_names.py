"""Students' names, from a gradebook's own columns."""

import re

import pandas as pd
import pyarrow.compute as pc

from data_pipeline.tables.reading.cells import Cells, header_key

_OWNER = r"(students?|learners?|pupils?)?"
_FIRST = rf"{_OWNER}((first|given|fore)names?|first|vorname|prénom|prenom|nombres?|voornaam|名)"
_LAST = (
    rf"{_OWNER}((last|family|sur)name|last|nachname|familienname|nom(defamille)?|apellidos?"
    r"|achternaam|sobrenome|cognome|姓)"
)
_WHOLE = (
    rf"{_OWNER}(full|display|sortable)?name|student|learner|pupil|schüler(in)?|élève|étudiant"
    r"|alumno|estudiante|nombrecompleto|nomcomplet|nome|naam|(学生)?姓名|氏名"
)
_ACCOUNT = r"username|login|email(address)?|emailadresse"


def is_name_column(name: str) -> bool:
    return any(re.fullmatch(pattern, header_key(name)) for pattern in (_FIRST, _LAST, _WHOLE))


def student_names(cells: Cells) -> pd.Series:
    """Each row's name, else its user name or address; empty where the gradebook has none."""
    first, last, whole, account = (_column(cells, p) for p in (_FIRST, _LAST, _WHOLE, _ACCOUNT))
    if first is not None and last is not None:
        return (first + " " + last).str.strip()
    if first is not None and whole is not None:
        # Beside a first name, "Name" may hold the surname alone.
        joined = [b if a in b else f"{a} {b}".strip() for a, b in zip(first, whole, strict=True)]
        return pd.Series(joined, dtype="str")
    found = (column for column in (whole, last, first, account) if column is not None)
    return next(found, pd.Series("", range(len(cells)), dtype="str"))


def _column(cells: Cells, pattern: str) -> pd.Series | None:
    """The column with such a heading that holds words; of several, the one that says "name"."""
    named = [name for name in cells.columns if re.fullmatch(pattern, header_key(name))]
    for name in sorted(named, key=lambda name: "name" not in name.lower()):
        texts = cells.text(name)
        if 2 * pc.sum(pc.match_substring_regex(texts, r"\pL")).as_py() >= len(cells):
            return pd.Series(texts, dtype="str")
    return None
