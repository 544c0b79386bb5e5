"""The heat map of learners by concepts, at a size that can be read however large the class is."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ackrec.reports.class_tables import CourseTables
from ackrec.tracing.thresholds import MASTERED, WEAK
from data_pipeline.base.messages import counted

_MOST_CONCEPTS = 20
_WHOLE_CLASS, _NAMED_OF_LARGE_CLASS = 60, 25
_FIFTHS = ("Weakest fifth", "Second fifth", "Middle fifth", "Fourth fifth", "Strongest fifth")
_LEVELS = (40, round(100 * WEAK), round(100 * MASTERED))


class HeatRow(NamedTuple):
    label: str
    cells: list[tuple[int, int] | None]  # the per cent and the shade, or None with no answers


def heat_map(course: CourseTables) -> dict[str, Any]:
    """The template's values. A large class is shown in fifths, and by name where risk is high."""
    answered = course.concepts[course.concepts["learners"] > 0]
    concepts = answered.head(_MOST_CONCEPTS)
    learner = pd.Index(course.learners["user_id"]).get_indexer(course.mastery["user_id"])
    column = pd.Index(concepts["concept_id"]).get_indexer(course.mastery["concept_id"])
    grid = np.full((len(course.learners), len(concepts)), np.nan)
    grid[learner[column >= 0], column[column >= 0]] = course.mastery["mastery"][column >= 0]
    cells = pd.DataFrame(grid, course.learners["label"].to_numpy()).dropna(how="all")

    groups = {"": [_row("Whole class", cells.mean())]}
    if len(cells) <= _WHOLE_CLASS:
        groups["By risk"] = [_row(*one) for one in cells.iterrows()]
    else:
        # Against each concept's mean, as learners have met different concepts.
        standing = (cells - cells.mean()).mean(axis=1).rank(method="first").to_numpy()
        fifths = cells.groupby((standing - 1) * len(_FIFTHS) // len(cells)).mean()
        groups[""] += map(_row, _FIFTHS, fifths.to_numpy())
        named = cells.head(_NAMED_OF_LARGE_CLASS)
        groups["Highest risk"] = [_row(*one) for one in named.iterrows()]
    some = "" if len(concepts) == len(answered) else f"the {len(concepts)} hardest of "
    caption = (
        f"Mastery of {some}{counted(len(answered), 'concept')}, among the "
        f"{counted(len(cells), 'learner')} with answers on them"
    )
    return {"caption": caption, "concepts": concepts["name"].tolist(), "groups": groups}


def _row(label: str, mastery: pd.Series | np.ndarray) -> HeatRow:
    # Rounded down, so that a number never lies outside the range of its shade.
    cells = [
        None if np.isnan(value) else (int(value), sum(value >= level for level in _LEVELS))
        for value in np.round(100 * mastery, 4)  # 100 × 0.58 falls just short of 58
    ]
    return HeatRow(label, cells)
