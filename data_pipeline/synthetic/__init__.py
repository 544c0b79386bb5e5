"""A made-up platform to try things on. Its figures say nothing of accuracy."""

import numpy as np
import pandas as pd

from data_pipeline.base.memory import memory_guard
from data_pipeline.base.messages import InputError, counted
from data_pipeline.base.parameters import parameter
from data_pipeline.synthetic import administration
from data_pipeline.synthetic.activity import simulate
from data_pipeline.synthetic.catalogue import build_catalogue
from data_pipeline.tables.schema import KIND_OF_COLUMN, KINDS, TABLES

_FEWEST_CONCEPTS = 6  # fewer would leave concept_links empty
_CELLS_EACH = 180  # about what one learner or concept adds to the tables
_ID_PREFIXES = {"learner": "u", "course": "k"}


def sample(
    learners: int = 600, concepts: int = 150, seed: int = 0, untagged: bool = False
) -> dict[str, pd.DataFrame]:
    """Make up a platform, whose learners follow syllabi, skip, revisit, switch and drop out.

    Args:
        learners: How many learners it has.
        concepts: How many concepts it teaches.
        seed: The same seed gives the same tables.
        untagged: Leave out every table that names a concept, as a real platform has none.

    Returns:
        DataFrames keyed by table name.
    """
    for name, value, least in (
        ("learners", learners, 1),
        ("concepts", concepts, _FEWEST_CONCEPTS),
        ("seed", seed, 0),
    ):
        if value < least:
            raise InputError(f"A sample cannot have {name} = {value}. Give {least} or more.")
    job = f"A sample of {counted(learners, 'learner')} and {counted(concepts, 'concept')}"
    remedy = f"Lower {parameter('learners')} or {parameter('concepts')}."
    with memory_guard(job, remedy, (learners + concepts, _CELLS_EACH)):
        tables = _tables(learners, concepts, np.random.default_rng(seed))
    return {name: rows for name, rows in tables.items() if not (untagged and "concept_id" in rows)}


def _tables(learners: int, concepts: int, random: np.random.Generator) -> dict[str, pd.DataFrame]:
    catalogue = build_catalogue(concepts, random)
    tables = {**catalogue.tables, **simulate(catalogue, learners, random)}
    tables["course_questions"] = administration.course_questions(tables)
    tables["enrollments"]["left"] = administration.withdrawals(tables, random)
    ids = {
        kind: _ids(
            _ID_PREFIXES.get(kind, kind[0]),
            learners if kind == "learner" else len(tables[f"{kind}s"]),
        )
        for kind in KINDS
    }
    for name, frame in tables.items():
        for column in TABLES[name].ids:
            frame[column] = ids[KIND_OF_COLUMN[column]].take(frame[column].to_numpy())
    tables["videos"]["url"] = administration.links(tables["videos"]["video_id"])
    tables["learners"] = administration.learners(ids["learner"])
    return {name: tables[name] for name in TABLES if name in tables}


def _ids(prefix: str, count: int) -> pd.Index:
    """`u001` to `u600`: padded, so that ids sort as their numbers do."""
    return prefix + pd.RangeIndex(1, count + 1).astype("str").str.zfill(len(str(count)))
