"""Exporting a split as tables, for models that are trained by other code."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.metrics.ranks import SAMPLED_NEGATIVES
from ackrec.studies import MAX_QUERIES
from ackrec.studies.protocol import EvaluationProtocol
from data_pipeline.base.memory import memory_guard
from data_pipeline.base.messages import counted
from data_pipeline.base.output import whole_folder
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.network import ACTIVITY_TABLES, Activity, Network
from data_pipeline.graph.relations import binary, row_of
from data_pipeline.graph.splits import Cutoff
from data_pipeline.graph.targets import By, Target
from data_pipeline.tables.dataset import Data, Dataset
from data_pipeline.tables.schema import TABLES, DateOrder
from data_pipeline.tables.writing import made_from, sources_of, write_tables

_NEGATIVE_COLUMNS = 4  # of negatives.csv


@dataclass(frozen=True, repr=False)
class SplitTables:
    """The training tables of a split, and the queries and candidates to score.

    In a split by video, video_id stands in place of concept_id.
    """

    train: dict[str, pd.DataFrame]  # a data folder's tables; `concepts` is the whole catalogue
    later: dict[str, pd.DataFrame]  # for `replay`: rows that are history, but not for training
    queries: pd.DataFrame  # query_id, user_id and, where there is a clock, before
    candidates: pd.DataFrame  # query_id, user_id, concept_id: positives and negatives, unmarked
    positives: pd.DataFrame  # query_id, user_id, concept_id
    negatives: pd.DataFrame  # query_id, user_id, concept_id, positive_id

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables to `folder`, as `ackrec split` does. Ids stay exactly as they are."""
        train = dict(self.train)
        vectors = train.pop("concept_vectors", None)
        asked = ("queries", "candidates", "positives", "negatives")
        with whole_folder(Path(folder), "split", sources_of(self.queries)) as staged:
            write_tables(train, staged / "train", vectors)
            if self.later:
                write_tables(self.later, staged / "later")
            write_tables({name: getattr(self, name) for name in asked}, staged)


def split(
    data: Data,
    split: str | None = None,
    cutoff: Cutoff = None,
    trust_undated: bool = False,
    activity: Activity | None = None,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    by: By = "concept",
    other_courses: bool = False,
    max_queries: int = MAX_QUERIES,
) -> SplitTables:
    """Split the data as `evaluate` does with the same arguments, for a model in other code.

    Returns:
        The training tables, the queries, and their positives and sampled negatives.
    """
    protocol = EvaluationProtocol(
        data,
        split,
        cutoff,
        trust_undated,
        activity,
        dates,
        encoding,
        Target(by, other_courses),
        max_queries,
    )
    positives = protocol.queries.positives
    rows = positives.nnz * min(SAMPLED_NEGATIVES, positives.shape[1])
    remedy = (
        f"Hold out less, with a lower {parameter('max_queries')} or a later {parameter('cutoff')}."
    )
    with memory_guard(f"Listing {counted(rows, 'negative')}", remedy, (rows, _NEGATIVE_COLUMNS)):
        return _split_tables(protocol)


def _split_tables(protocol: EvaluationProtocol) -> SplitTables:
    queries, negatives = protocol.queries, protocol.test_set.negatives
    asked = pd.DataFrame(
        {"query_id": protocol.query_ids, "user_id": protocol.ids["learner"][queries.learner]}
    )
    # With `last` the time of the held-out step is itself a fact about the future.
    if protocol.split.cutoff is not None:
        asked["before"] = queries.before.astype("datetime64[us]")
    query, column = row_of(queries.positives), queries.positives.indices
    positive, draw = np.nonzero(negatives >= 0)
    candidates = sampled_candidates(protocol)
    return SplitTables(
        training_tables(protocol.train, protocol.by),
        _later_tables(protocol) if protocol.split.kind == "replay" else {},
        made_from(asked, *protocol.input_files),
        protocol.id_table(row_of(candidates), candidates.indices),
        protocol.id_table(query, column),
        protocol.id_table(query[positive], negatives[positive, draw]).assign(
            positive_id=protocol.ids[protocol.by].array.take(column[positive])
        ),
    )


def sampled_candidates(protocol: EvaluationProtocol) -> sparse.csr_array:
    """Mark each query's positives and their negatives, as (queries, columns)."""
    positives, negatives = protocol.queries.positives, protocol.test_set.negatives
    positive, draw = np.nonzero(negatives >= 0)
    cells = row_of(positives)[positive], negatives[positive, draw]
    drawn = sparse.csr_array((np.ones(len(draw), np.float32), cells), shape=positives.shape)
    return binary(positives + drawn)


def training_tables(network: Network, by: str) -> dict[str, pd.DataFrame]:
    """Copies of the training tables, with ids as text."""
    dataset = network.dataset
    tables = _nonempty_tables(dataset)
    catalogue = pd.DataFrame({"concept_id": dataset.ids["concept"]})
    described = [
        column for column in TABLES["concepts"].optional if column in tables.get("concepts", ())
    ]
    tables["concepts"] = catalogue.assign(
        **{column: pd.array(dataset.texts("concept", column), "str") for column in described}
    )
    if by == "video":
        videos = pd.DataFrame({"video_id": dataset.ids["video"]})
        tables["videos"] = videos.merge(tables.get("videos", videos), how="left")
    if dataset.concept_vectors is not None:
        tables["concept_vectors"] = dataset.concept_vectors.copy()
    return tables


def _later_tables(protocol: EvaluationProtocol) -> dict[str, pd.DataFrame]:
    """Rows from the cutoff up to each learner's last query."""
    whole, queries = protocol.whole, protocol.queries
    dataset, start = whole.dataset, np.datetime64(protocol.split.cutoff, "us").astype(np.int64)
    end = np.full(whole.learners, start)
    np.maximum.at(end, queries.learner, queries.before)
    rows = {
        name: (dataset.times(name) >= start)
        & (dataset.times(name) < end[dataset.indices(name, "user_id")])
        for name in (*ACTIVITY_TABLES, "enrollments")
        if dataset.has(name) and whole.shares_clock(name)
    }
    tables = _nonempty_tables(dataset.keep(rows).without(*dataset.tables.keys() - rows.keys()))
    # A withdrawal may come after the query.
    return {name: frame.drop(columns="left", errors="ignore") for name, frame in tables.items()}


def _nonempty_tables(dataset: Dataset) -> dict[str, pd.DataFrame]:
    """The tables that have rows. A data folder may hold no empty one."""
    return {
        name: frame.astype(dict.fromkeys(TABLES[name].ids, "str"))
        for name, frame in dataset.tables.items()
        if len(frame)
    }
