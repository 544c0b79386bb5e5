"""Scores that outside code wrote for the queries of `ackrec split`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.runs import RunResult, fit_and_rank
from ackrec.studies.split_export import sampled_candidates
from data_pipeline.base.messages import InputError
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import row_of
from data_pipeline.tables import reading
from data_pipeline.tables.formulas import unescaped
from data_pipeline.tables.writing import sources_of

Scores: TypeAlias = str | os.PathLike[str] | pd.DataFrame

# A file that holds this share of the sample, and nothing else, was made from the sample.
_MOST_OF_THE_SAMPLE = 0.5


class ScoreFile:
    """A checked table of scores. A concept with no score is not recommended, and so a miss."""

    def __init__(
        self, protocol: EvaluationProtocol, name: str, scores: Scores, encoding: str | None = None
    ) -> None:
        is_frame = isinstance(scores, pd.DataFrame)
        if not is_frame and not Path(scores).is_file():
            example = parameter("scores", {name: "FILE"})
            raise InputError(f"{scores} is not a file. Give the scores of {name} as {example}.")
        self.protocol, self.place = protocol, "FILE" if is_frame else str(scores)
        self.input_files = sources_of(scores) if is_frame else (Path(scores).absolute(),)
        columns = "query_id", "user_id", protocol.id_column, "score"
        cells = reading.read_cells(scores, columns, encoding)
        if is_frame:
            cells = replace(cells, place=f"The scores of {name}")
        query, column, self._scores = _checked(protocol, cells)
        # Cells hold row numbers from 1, since a sparse matrix would lose a score of zero.
        numbered = np.arange(1, len(query) + 1), (query, column)
        self._rows = sparse.csr_array(numbered, shape=protocol.queries.positives.shape)

        ruled_out = protocol.ruled_out()
        unseen = self._rows.astype(bool) > ruled_out.astype(bool)
        rankable = ruled_out.shape[1] - np.diff(ruled_out.indptr)
        sample = sampled_candidates(protocol)
        is_whole = unseen.nnz == rankable.sum()
        is_inside = unseen.multiply(sample).nnz == unseen.nnz
        self._is_sample = (
            not is_whole and is_inside and unseen.nnz > _MOST_OF_THE_SAMPLE * sample.nnz
        )
        self.notes = []
        if self._is_sample:
            self.notes.append(
                f"{name} scores only the sampled candidates, so it has no full figures."
            )
        elif not is_whole:
            self.notes.append(
                f"{name} scores {unseen.nnz / rankable.sum():.1%} of the {protocol.by}s that it "
                "could recommend. A positive with no score is a miss, also among sampled negatives."
            )
        if unanswered := np.count_nonzero(np.diff(unseen.indptr) == 0):
            self.notes.append(
                f"{name} has no list for {unanswered:,} of the queries, which are misses."
            )

    def run_result(self) -> RunResult:
        done = 0

        def score(histories: Histories) -> np.ndarray:
            # The test set is scored in blocks, in the order of its queries.
            nonlocal done
            rows = self._rows[done : done + len(histories)]
            done += len(histories)
            scores = np.full(rows.shape, -np.inf)
            scores[row_of(rows), rows.indices] = self._scores[rows.data - 1]
            return scores

        result = fit_and_rank(self.protocol, lambda: score, None)
        if self._is_sample:
            ranks = result.ranks.assign(full_rank=np.nan, full_ties=np.nan)
            result = replace(result, ranks=ranks, recommendation_counts=[])
        return replace(result, fit_seconds=np.nan, score_seconds=np.nan, peak_bytes=np.nan)


def _checked(
    protocol: EvaluationProtocol, cells: reading.Cells
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Check the rows, and return the query, column and score of each that answers a query."""
    same_split = (
        f"Give evaluate the same data, {parameter('split')}, {parameter('cutoff')}, "
        f"{parameter('by')} and {parameter('max_queries')} that `ackrec split` had."
    )
    key = "user_id" if cells.find("user_id") and not cells.find("query_id") else "query_id"
    key_column, id_column, score = cells.require(
        key,
        protocol.id_column,
        "score",
        remedy=f"Scores need query_id (or user_id), {protocol.id_column} and score.",
    )

    def indices(column: str, known: pd.Index, problem: str) -> np.ndarray:
        codes, distinct = pd.factorize(reading.ids(cells, column))
        exact = known.get_indexer(distinct)
        # A list that ackrec wrote as CSV may have an apostrophe before an id.
        found = np.where(exact < 0, known.get_indexer(unescaped(distinct)), exact)[codes]
        cells.refuse(found < 0, column, problem)
        return found

    if key == "query_id":
        query = indices(
            key_column, protocol.query_ids, f"is not a query of this split. {same_split}"
        )
    elif protocol.split.kind == "replay":
        raise InputError(
            f"{cells.place} has no column query_id, and with {parameter('split', 'replay')} a "
            "learner has many queries. Add it from queries.csv, or give both commands "
            f"{parameter('split', 'last')}."
        )
    else:
        learner = indices(key_column, protocol.ids["learner"], f"is not in the data. {same_split}")
        query = pd.Index(protocol.queries.learner).get_indexer(learner)
    catalogue = protocol.ids[protocol.by]
    ranked = indices(id_column, catalogue, "is not in the catalogue. Remove it.")
    scores, _ = reading.try_numbers(cells, score)
    cells.refuse(~np.isfinite(scores), score, "is not a finite number. Correct or remove the row.")
    asked = query >= 0
    repeats = asked & pd.Index(query * len(catalogue) + ranked).duplicated()
    cells.refuse(repeats, id_column, f"has a second score for one {key}. Keep one.")
    if not asked.any():
        raise InputError(f"{cells.place} has no row that answers a query. {same_split}")
    return query[asked], ranked[asked], scores[asked]
