"""What a comparison of models or settings found, in figures and in words."""

from collections.abc import Callable, Sequence

import pandas as pd

from ackrec.metrics.significance import ALPHA, LEARNERS_ONLY
from ackrec.studies.comparison import Comparison, Measure
from ackrec.studies.protocol import EvaluationProtocol
from data_pipeline.base.messages import counted

SUMMARY_MEASURES: tuple[Measure, ...] = (
    ("sampled", "HR@10"),
    ("sampled", "NDCG@10"),
    ("full", "HR@10"),
    ("full", "NDCG@10"),
    ("list", "NDCG@10"),
)
ONE_SEED = "With one seed, the test covers the choice of learners, and not chance in training."


def measure_name(measure: Measure) -> str:
    return " ".join(measure)


def rows_for(frame: pd.DataFrame, measure: Measure, among: str = "candidates") -> pd.DataFrame:
    return frame[(frame[among] == measure[0]) & (frame["metric"] == measure[1])]


def estimates(study: Comparison, measure: Measure) -> pd.DataFrame:
    """Return one measure's value, low and high, indexed by name."""
    return rows_for(study.metrics, measure).set_index(study.label)


def primary_tests(study: Comparison) -> pd.DataFrame:
    """Return the tests of the others against the best, indexed by name, best first."""
    tests = rows_for(
        study.pairs[study.pairs["against"] == study.best_first[0]], study.primary_measure
    )
    return tests.set_index(study.label).loc[study.best_first[1:]]


def is_ahead(tests: pd.DataFrame) -> pd.Series:
    """Whether each gap is more than the choice of learners explains, in the runs that were made."""
    return tests["p_adjusted"] < ALPHA


def listed(names: Sequence[str]) -> str:
    """Join names as `a, b and c`, or `a, b and 4 others`."""
    shown = list(names) if len(names) <= 3 else [*names[:2], f"{len(names) - 2} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def conclusion(study: Comparison, wording: Callable[[str], str] = str) -> str:
    """State which is best, and whether its lead is significant."""
    values, (first, *others) = study.primary_values, study.best_first
    best, figure = wording(first), f"{measure_name(study.primary_measure)} ({values[first]:.3f})"
    if not others:
        return f"{best} has a {measure_name(study.primary_measure)} of {values[first]:.3f}."
    tests = primary_tests(study)
    if close := [wording(name) for name in tests.index[~is_ahead(tests)]]:
        tied = listed(close) if len(close) < 3 else f"{len(close)} other {study.label}s"
        return f"{best} has the highest {figure}, but the data cannot tell it from {tied}."
    second = f"{wording(others[0])} ({values[others[0]]:.3f})"
    if not tests["different"].all():
        return f"{best} has the highest {figure}, ahead of {second} in this run. {ONE_SEED}"
    return f"{best} has the highest {figure}, significantly ahead of {second}."


def about(protocol: EvaluationProtocol) -> str:
    queries = protocol.queries
    learners = counted(len(pd.unique(queries.learner)), "learner")
    positives = counted(queries.positives.nnz, f"held-out {protocol.by}")
    where = " outside their own courses" * protocol.target.other_courses
    return f"{positives} of {learners}{where}, split {protocol.split.kind}"


def summary(study: Comparison) -> pd.DataFrame:
    """Tabulate the main metrics for a terminal, best first."""
    table = pd.DataFrame({measure_name(m): estimates(study, m)["value"] for m in SUMMARY_MEASURES})
    table = table.loc[study.best_first].assign(**{"against the best": against_best(study)})
    return table.reset_index()


def against_best(study: Comparison) -> pd.Series:
    tests = primary_tests(study)
    words = tests["covers"].map(lambda covers: "worse" + " in this run" * (covers == LEARNERS_ONLY))
    words = words.where(is_ahead(tests), "not told apart")
    return words.reindex(study.best_first).astype("str").fillna("best")
