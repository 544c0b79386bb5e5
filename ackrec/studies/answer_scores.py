"""Probabilities that outside code wrote for the test answers of `ackrec kt split`."""

import numpy as np
import pandas as pd

from ackrec.studies.answer_export import answer_ids
from ackrec.studies.score_files import Scores, read_scores, runs_of
from data_pipeline.base.messages import InputError, counted, first_few
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.answer_splits import AnswerFold
from data_pipeline.tables import reading
from data_pipeline.tables.dataset import Dataset

_COLUMNS = "answer_id", "probability", "score", "seed"


class AnswerScores:
    """A checked table with one probability for each test answer, in each of its runs.

    Args:
        folds: Every fold of the split.
        wanted: The names of those that are evaluated. Rows of the others are ignored.
    """

    def __init__(
        self,
        dataset: Dataset,
        folds: list[AnswerFold],
        wanted: list[str],
        name: str,
        scores: Scores,
        encoding: str | None = None,
    ) -> None:
        cells, self.place, self.input_files = read_scores(name, scores, _COLUMNS, encoding)
        tested = [np.flatnonzero(fold.test) for fold in folds]
        ids = [answer_ids(dataset, fold, rows) for fold, rows in zip(folds, tested, strict=True)]
        known = pd.Index(pd.concat(map(pd.Series, ids)))
        self._fold = np.repeat([fold.name for fold in folds], list(map(len, tested)))
        self.seeds, run = runs_of(cells)
        answer, probability = _checked(cells, known, run)
        # Counted first, so that a seed on every row is refused before a table is made for each.
        self._refuse_missing(cells, known, answer, run, wanted)
        is_wanted = np.isin(self._fold[answer], wanted)
        order = np.lexsort((answer[is_wanted], run[is_wanted]))
        self._values = probability[is_wanted][order].reshape(len(self.seeds), -1)
        self._fold = self._fold[np.isin(self._fold, wanted)]

    def probabilities(self, fold: AnswerFold, seed: int | None) -> np.ndarray:
        """One run's probabilities for the fold's test answers, in the table's order."""
        return self._values[self.seeds.index(seed), self._fold == fold.name]

    def _refuse_missing(
        self,
        cells: reading.Cells,
        known: pd.Index,
        answer: np.ndarray,
        run: np.ndarray,
        wanted: list[str],
    ) -> None:
        is_wanted = np.isin(self._fold, wanted)
        for number, seed in enumerate(self.seeds):
            is_missing = is_wanted.copy()
            is_missing[answer[run == number]] = False
            if is_missing.any():
                folds = pd.unique(self._fold[is_missing])
                of_seed = "" if seed is None else f" with seed {seed}"
                raise InputError(
                    f"{cells.place} has no probability{of_seed} for {is_missing.sum():,} of "
                    f"{counted(is_wanted.sum(), 'test answer')}, in fold {first_few(folds)}, such "
                    f"as {known[is_missing][0]}. Score every row whose tested is 1, or evaluate "
                    "only the folds that you scored."
                )


def _checked(
    cells: reading.Cells, known: pd.Index, run: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Check the rows, and return each one's place among the `known` ids and its probability."""
    value = "score" if cells.find("score") and not cells.find("probability") else "probability"
    key, value = cells.require(
        "answer_id", value, remedy="Scores need answer_id, from test.csv, and probability."
    )
    answer = known.get_indexer(pd.Index(reading.ids(cells, key)).astype("str"))
    cells.refuse(
        answer < 0,
        key,
        f"is not a test answer of this split. Give the same data, {parameter('split')} and "
        f"{parameter('seed')} that `ackrec kt split` had, and only rows whose tested is 1.",
    )
    probability, _ = reading.try_numbers(cells, value)
    is_probability = (probability >= 0) & (probability <= 1)
    cells.refuse(~is_probability, value, "is not a number from 0 to 1. Give probabilities.")
    repeats = pd.Index(run * len(known) + answer).duplicated()
    cells.refuse(repeats, key, "has a second probability. Keep one, or give each run a seed.")
    return answer, probability
