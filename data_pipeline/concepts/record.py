"""What `ackrec concepts` last wrote in a folder, which tells its rows from the user's."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from data_pipeline.base.messages import InputError
from data_pipeline.concepts.rows import text_frame
from data_pipeline.tables.schema import CONCEPTS_RECORD

# How many terms to find: a number, "auto" for what suits the text, or None for as the last run.
Top = int | Literal["auto"] | None

_FORMAT = 1
_PARTS = ("written", "own", "removed", "terms")


def _no_terms() -> dict[str, pd.DataFrame]:
    return {age: text_frame("concept_id", "name", "aliases") for age in ("last", "all")}


@dataclass
class Record:
    """The state that one run leaves for the next. All cells of its tables are text.

    Attributes:
        written: Each table as it was left, with each row's origin.
        own: Each table's rows of the user's, before the edits file changed them.
        removed: The ids of the rows that the user deleted from each table.
        terms: The terms of the "last" run, and of "all" runs, which keep their ids.
        top: How many terms were asked for, if any number was.
    """

    written: dict[str, pd.DataFrame] = field(default_factory=dict)
    own: dict[str, pd.DataFrame] = field(default_factory=dict)
    removed: dict[str, pd.DataFrame] = field(default_factory=dict)
    terms: dict[str, pd.DataFrame] = field(default_factory=_no_terms)
    top: int | None = None

    @classmethod
    def load(cls, folder: Path | None) -> "Record":
        """Read a folder's record, which is empty before the first run."""
        if folder is None or not (path := folder / CONCEPTS_RECORD).exists():
            return cls()
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] <= _FORMAT:
                top = None if stored.get("top") is None else int(stored["top"])
                return cls(**{part: _frames(stored[part]) for part in _PARTS}, top=top)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is damaged, so your rows cannot be told from those that were found. "
                "Restore it. If you remove it instead, every row in the folder counts as yours."
            ) from error
        raise InputError(f"{path} was written by a later ackrec. Upgrade this one.")

    def save(self, folder: Path) -> None:
        parts = {
            part: {name: frame.to_dict("list") for name, frame in getattr(self, part).items()}
            for part in _PARTS
        }
        text = json.dumps({"format": _FORMAT, "top": self.top, **parts}, ensure_ascii=False)
        (folder / CONCEPTS_RECORD).write_text(text, encoding="utf-8")


def _frames(stored: dict[str, dict[str, list[str]]]) -> dict[str, pd.DataFrame]:
    return {name: pd.DataFrame(columns, dtype="str") for name, columns in stored.items()}
