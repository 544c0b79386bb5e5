"""Scores that outside code wrote for the queries of `ackrec split`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.runs import RunResult, fit_and_rank
from ackrec.studies.split_export import sampled_candidates
from data_pipeline.base.messages import InputError, counted, first_few
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.relations import row_of
from data_pipeline.tables import reading
from data_pipeline.tables.formulas import unescaped
from data_pipeline.tables.writing import sources_of

Scores: TypeAlias = str | os.PathLike[str] | pd.DataFrame

# A file that holds this share of the sample, and nothing else, was made from the sample.
_MOST_OF_THE_SAMPLE = 0.5


def read_scores(
    name: str, scores: Scores, columns: Sequence[str], encoding: str | None
) -> tuple[reading.Cells, str, tuple[Path, ...]]:
    """One model's rows, what a command calls their place, and the files that they came from."""
    files: tuple[Path, ...]
    if isinstance(scores, pd.DataFrame):
        cells = replace(reading.read_cells(scores), place=f"The scores of {name}")
        place, files = "FILE", sources_of(scores)
    elif isinstance(scores, str | os.PathLike) and Path(scores).is_file():
        place, files = str(scores), (Path(scores).absolute(),)
        cells = reading.read_cells(scores, columns, encoding)
    else:
        shown = scores if isinstance(scores, str | os.PathLike) else f"This {type(scores).__name__}"
        example = parameter("scores", {name: "FILE"})
        raise InputError(f"{shown} is not a file. Give the scores of {name} as {example}.")
    if (column := cells.find("model")) and len(models := cells.text(column).unique()) > 1:
        raise InputError(
            f"{cells.place} has rows of {len(models):,} models ({first_few(models)}). Give each "
            "model's rows on their own."
        )
    return cells, place, files


def runs_of(cells: reading.Cells) -> tuple[list[int | None], np.ndarray]:
    """The seed of each run, and each row's run. A table with no seeds is one run."""
    if column := cells.find("seed"):
        seeds, is_text = reading.try_numbers(cells, column)
        if is_text.any() or not np.isnan(seeds).all():
            is_whole = (np.abs(seeds) < 2**53) & (seeds == np.round(seeds))
            cells.refuse(~is_whole, column, "is not a whole number. Number each run.")
            distinct, run = np.unique(seeds, return_inverse=True)
            return [int(seed) for seed in distinct], run
    return [None], np.zeros(len(cells), int)


class ScoreFile:
    """A checked table of scores. A concept with no score is not recommended, and so a miss."""

    def __init__(
        self, protocol: EvaluationProtocol, name: str, scores: Scores, encoding: str | None = None
    ) -> None:
        columns = "query_id", "user_id", protocol.id_column, "score", "seed"
        cells, self.place, self.input_files = read_scores(name, scores, columns, encoding)
        self.protocol = protocol
        seeds, run = runs_of(cells)
        run, query, column, self._scores = _checked(protocol, cells, run)
        # A column that numbers something else would make thousands of runs of a few rows.
        sizes = np.bincount(run, minlength=len(seeds))
        if len(seeds) > 1 and (sizes.min() < sizes.max() / 2 or len(seeds) > sizes.max()):
            raise InputError(
                f"{cells.place} has {counted(len(seeds), 'seed')}, with from {sizes.min():,} to "
                f"{sizes.max():,} scores each. Give every run in full, or remove the column seed."
            )
        self._runs, shape = {}, protocol.queries.positives.shape
        for number, seed in enumerate(seeds):
            # Cells hold row numbers from 1, since a sparse matrix would lose a score of zero.
            rows = np.flatnonzero(run == number)
            self._runs[seed] = sparse.csr_array((rows + 1, (query[rows], column[rows])), shape)

        ruled_out, sample = protocol.ruled_out(), sampled_candidates(protocol)
        rankable = np.prod(shape) - ruled_out.nnz
        unseen = [rows.astype(bool) > ruled_out.astype(bool) for rows in self._runs.values()]
        self._is_sample = any(
            _MOST_OF_THE_SAMPLE * sample.nnz < scored.nnz < rankable
            and scored.multiply(sample).nnz == scored.nnz
            for scored in unseen
        )
        self.notes = []
        if self._is_sample:
            self.notes.append(
                f"{name} scores only the sampled candidates, so it has no full figures."
            )
        elif (fewest := min(scored.nnz for scored in unseen)) < rankable:
            self.notes.append(
                f"{name} scores {fewest / rankable:.1%} of the {protocol.by}s that it "
                "could recommend. A positive with no score is a miss, also among sampled negatives."
            )
        if unanswered := max(np.count_nonzero(np.diff(scored.indptr) == 0) for scored in unseen):
            self.notes.append(
                f"{name} has no list for {unanswered:,} of the queries, which are misses."
            )

    def run_results(self) -> list[RunResult]:
        return [self._run_result(seed) for seed in self._runs]

    def _run_result(self, seed: int | None) -> RunResult:
        done = 0

        def score(histories: Histories) -> np.ndarray:
            # The test set is scored in blocks, in the order of its queries.
            nonlocal done
            rows = self._runs[seed][done : done + len(histories)]
            done += len(histories)
            scores = np.full(rows.shape, -np.inf)
            scores[row_of(rows), rows.indices] = self._scores[rows.data - 1]
            return scores

        result = fit_and_rank(self.protocol, lambda: score, seed)
        if self._is_sample:
            ranks = result.ranks.assign(full_rank=np.nan, full_ties=np.nan)
            result = replace(result, ranks=ranks, recommendation_counts=[])
        return replace(result, fit_seconds=np.nan, score_seconds=np.nan, peak_bytes=np.nan)


def _checked(
    protocol: EvaluationProtocol, cells: reading.Cells, run: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Check the rows, and return the run, query, column and score of each that answers a query."""
    same_split = (
        f"Give evaluate the same data, {parameter('split')}, {parameter('cutoff')}, "
        f"{parameter('by')}, {parameter('trust_undated')} and {parameter('max_queries')} that "
        "`ackrec split` had."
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
    # Libraries mask what must not be recommended with -inf.
    cells.refuse(~(scores < np.inf), score, "is not a finite number. Correct or remove the row.")
    asked = query >= 0
    cell = (run * len(protocol.queries) + query) * len(catalogue) + ranked
    repeats = pd.Index(np.where(asked, cell, -1)).duplicated() & asked
    cells.refuse(
        repeats, id_column, f"has a second score for one {key}. Keep one, or give each run a seed."
    )
    asked &= scores > -np.inf
    if not asked.any():
        raise InputError(f"{cells.place} has no row that answers a query. {same_split}")
    return run[asked], query[asked], ranked[asked], scores[asked]
