"""Tables that compare several models, or several settings of one, on the same test set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from ackrec.metrics.intervals import mean_intervals
from ackrec.metrics.lists import LIST_METRICS, list_metric_values
from ackrec.metrics.ranks import CANDIDATES, METRICS, metric_values, place_chances
from ackrec.metrics.significance import Results, all_pairs
from ackrec.studies.protocol import EvaluationProtocol
from ackrec.studies.runs import RunResult
from ackrec.training.run import Run
from data_pipeline.graph.relations import row_of
from data_pipeline.graph.splits import Split
from data_pipeline.tables.writing import made_from

Measure = tuple[str, str]  # candidates, metric
_BY_POSITIVE: list[Measure] = [(among, metric) for among in CANDIDATES for metric in METRICS]
MEASURES: list[Measure] = _BY_POSITIVE + [("list", metric) for metric in LIST_METRICS]
_MEASURE_COLUMNS = ["candidates", "metric"]
_MEASURE_TABLE = pd.DataFrame(MEASURES, columns=_MEASURE_COLUMNS)
_MAX_K = 50
_BANDS = 5


@dataclass(frozen=True, repr=False)
class Comparison:
    """The results of several runs. Each table names what is compared in the column `label`."""

    label: ClassVar[str] = "model"
    protocol: EvaluationProtocol
    runs: list[Run]
    run_results: Mapping[str, list[RunResult]]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self.run_results)}; see .metrics and .tests)"

    @property
    def split(self) -> Split:
        return self.protocol.split

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Each metric's mean over seeds (`value`), with a 95% interval (`low`, `high`)."""
        return self._per_name(self._summary)

    @cached_property
    def primary_measure(self) -> Measure:
        """The measure that decides which is best: full NDCG@10 if all have it, else sampled."""
        is_full = all(
            results[0].ranks["full_rank"].notna().all() for results in self.run_results.values()
        )
        return "full" if is_full else "sampled", "NDCG@10"

    @cached_property
    def primary_values(self) -> dict[str, float]:
        column = MEASURES.index(self.primary_measure)
        return {name: results.runs[:, column].mean() for name, results in self._results.items()}

    @cached_property
    def best_first(self) -> list[str]:
        """The names, ordered by the primary measure."""
        return sorted(self.run_results, key=lambda name: -self.primary_values[name])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The paired tests of every two names, with the columns of `tests`."""
        of_lists = all_pairs(self._list_results, self.protocol.queries.learner)
        of_lists["measure"] += len(_BY_POSITIVE)
        tests = pd.concat([all_pairs(self._results, self._learner), of_lists], ignore_index=True)
        named = tests.join(_MEASURE_TABLE, on="measure").rename(columns={"name": self.label})
        return named[[self.label, "against", *_MEASURE_COLUMNS, *tests.columns[3:]]]

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Paired tests of each name `against` the best on each metric.

        `difference` has the 95% interval `low` to `high`. `different` says whether `p_adjusted`,
        Holm's correction of `p`, is significant in a test that `covers` training as well as the
        learners. For a model that depends on its seed, that takes several seeds.
        """
        ranked = self.metrics.dropna(subset="value").sort_values(
            "value", ascending=False, kind="stable"
        )
        best = ranked.drop_duplicates(_MEASURE_COLUMNS).rename(columns={self.label: "against"})
        chosen = self.pairs.merge(best[["against", *_MEASURE_COLUMNS]])
        order = self.metrics[[self.label, *_MEASURE_COLUMNS]]
        return order.merge(chosen)[self.pairs.columns].dropna(subset="difference")

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """The rank of each positive (`query_id`, `user_id`, and `concept_id` or `video_id`)."""
        cells = self.protocol.id_table(row_of(self.protocol.queries.positives), self._concept)
        indices = ["query", "learner", "concept"]
        ranks = self._per_run(lambda result: cells.join(result.ranks.drop(columns=indices)))
        return made_from(ranks, *self.protocol.input_files)

    @cached_property
    def seeds(self) -> pd.DataFrame:
        """Each metric's `value` for each `seed`."""

        def means(run: RunResult) -> pd.DataFrame:
            parts = _values(run), _list_values(run)
            return _MEASURE_TABLE.assign(value=np.hstack([part.mean(axis=0) for part in parts]))

        return self._per_run(means)

    @cached_property
    def costs(self) -> pd.DataFrame:
        """Each run's `fit_seconds`, `score_seconds` and `peak_bytes`."""
        columns = ("fit_seconds", "score_seconds", "peak_bytes")
        return self._per_run(lambda run: pd.DataFrame([{c: getattr(run, c) for c in columns}]))

    def hit_rates(self, candidates: str) -> pd.DataFrame:
        """Return HR@k for each `k` up to 50, among the "sampled" or "full" `candidates`."""
        k = np.arange(1, _MAX_K + 1)

        def curve(name: str) -> pd.DataFrame:
            runs = [run_result.ranks for run_result in self.run_results[name]]
            chances = [place_chances(ranks, candidates, _MAX_K).mean(axis=0) for ranks in runs]
            is_ranked = runs[0][f"{candidates}_rank"].notna().all()
            value = np.mean(chances, axis=0).cumsum() if is_ranked else np.nan
            return pd.DataFrame({"k": k, "value": value})

        return self._per_name(curve)

    @cached_property
    def by_history(self) -> pd.DataFrame:
        """The primary measure, in bands of the number of concepts, or videos, in the history."""
        query = row_of(self.protocol.queries.positives)
        return self._primary_by_band(self.protocol.history_lengths[query])

    @cached_property
    def by_popularity(self) -> pd.DataFrame:
        """The primary measure, in bands of the number of training learners who met the positive."""
        popularity = self.protocol.target.popularity(self.protocol.train)
        return self._primary_by_band(popularity[self._concept])

    def _primary_by_band(self, counts: np.ndarray) -> pd.DataFrame:
        tops = np.unique(np.quantile(counts, np.linspace(0, 1, _BANDS + 1)[1:], method="lower"))
        band, column = np.searchsorted(tops, counts), MEASURES.index(self.primary_measure)
        sizes = np.bincount(band)
        lows = pd.Series(counts).groupby(band).min()
        labels = [f"{a:,}" if a == b else f"{a:,}–{b:,}" for a, b in zip(lows, tops, strict=True)]

        def means(name: str) -> pd.DataFrame:
            value = np.bincount(band, self._results[name].values[:, column]) / sizes
            return pd.DataFrame({"band": labels, "positives": sizes, "value": value})

        return self._per_name(means)

    @cached_property
    def _learner(self) -> np.ndarray:
        queries = self.protocol.queries
        return queries.learner[row_of(queries.positives)]

    @property
    def _concept(self) -> np.ndarray:
        return self.protocol.queries.positives.indices

    @cached_property
    def _results(self) -> dict[str, Results]:
        return self._averaged(_values)

    @cached_property
    def _list_results(self) -> dict[str, Results]:
        return self._averaged(_list_values)

    def _averaged(self, values_of: Callable[[RunResult], np.ndarray]) -> dict[str, Results]:
        results = {}
        for name, run_results in self.run_results.items():
            values = np.stack(list(map(values_of, run_results)))  # (runs, rows, measures)
            results[name] = Results(values.mean(0), values.mean(1), run_results[0].is_random)
        return results

    def _summary(self, name: str) -> pd.DataFrame:
        parts = [
            _estimates(self._results[name].values, self._learner),
            _estimates(self._list_results[name].values, self.protocol.queries.learner),
        ]
        return _MEASURE_TABLE.join(pd.concat(parts, ignore_index=True))

    def _per_name(self, table: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
        tables = pd.concat({name: table(name) for name in self.run_results}, names=[self.label])
        return tables.reset_index(self.label).reset_index(drop=True)

    def _per_run(self, table: Callable[[RunResult], pd.DataFrame]) -> pd.DataFrame:
        tables = self._per_name(
            lambda name: pd.concat(
                table(result).assign(seed=result.seed) for result in self.run_results[name]
            )
        )
        tables.insert(1, "seed", tables.pop("seed").astype("Int64"))
        return tables


def _values(run_result: RunResult) -> np.ndarray:
    """Return each positive's metrics as (positives, measures), NaN where it was not ranked."""
    ranks = run_result.ranks
    return np.hstack(
        [
            np.where(ranks[[f"{among}_rank"]].isna(), np.nan, metric_values(ranks, among))
            for among in CANDIDATES
        ]
    )


def _list_values(run_result: RunResult) -> np.ndarray:
    """Return each query's list metrics, or NaN if the full ranking is unknown."""
    ranks = run_result.ranks
    if ranks["full_rank"].isna().any():
        return np.full((ranks["query"].nunique(), len(LIST_METRICS)), np.nan)
    return list_metric_values(ranks)


def _estimates(values: np.ndarray, learner: np.ndarray) -> pd.DataFrame:
    """The value, low and high of each column of (rows, measures) values."""
    known = ~np.isnan(values[0])
    bounds = np.full((2, len(known)), np.nan)
    if known.any():
        bounds[:, known] = mean_intervals(values[:, known], learner)
    return pd.DataFrame({"value": values.mean(0), "low": bounds[0], "high": bounds[1]})
