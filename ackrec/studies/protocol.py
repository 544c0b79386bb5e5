"""One split of one platform's data, shared by everything that a study compares."""

import copy
import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.metrics.ranks import SAMPLED_NEGATIVES
from ackrec.recommending.fitting import Task
from ackrec.recommending.scoring import EvaluationSet, block_size
from ackrec.studies import MAX_QUERIES
from data_pipeline.base.messages import InputError, counted, unknown, warn
from data_pipeline.base.parameters import check_count, parameter
from data_pipeline.graph import metapaths
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Activity, Network, build_network
from data_pipeline.graph.splits import (
    HORIZONS,
    Cutoff,
    HeldOutQueries,
    split_network,
    why_not_replay,
)
from data_pipeline.graph.targets import CONCEPTS, Target
from data_pipeline.tables.dataset import Data, Dataset, load
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from

# The negatives belong to the split, not to a run, so that separate runs are comparable.
_NEGATIVES_SEED = 0


class EvaluationProtocol:
    """The data, its split into training rows and test queries, and the test set's negatives."""

    def __init__(
        self,
        data: Data,
        split: str | None = None,
        cutoff: Cutoff = None,
        trust_undated: bool = False,
        activity: Activity | None = None,
        dates: DateOrder | None = None,
        encoding: str | None = None,
        target: Target = CONCEPTS,
        max_queries: int = MAX_QUERIES,
    ) -> None:
        if split is not None and split not in HORIZONS:
            raise unknown("split", split, HORIZONS)
        check_count("max_queries", max_queries, zero_is_all=True)
        dataset = load(data, dates, encoding, transcripts=False)
        if not trust_undated:
            dataset = _without_inferred_prerequisites(dataset)
        self.whole = build_network(dataset, activity)
        _check_target(self.whole, target)
        self.input_files = tuple(file.absolute() for file in self.whole.dataset.files)
        # What was chosen for the user, which a reader of the figures should know.
        self.notes: list[str] = []
        split = split or self._default_split(cutoff, target, trust_undated)
        self.split = split_network(self.whole, split, cutoff, trust_undated, target)
        is_sampled = 0 < max_queries < len(self.queries)
        if is_sampled:
            self.notes.append(
                f"Of the split's {len(self.queries):,} queries, a random {max_queries:,} are "
                f"tested, the same for every model and run. "
                f"{parameter('max_queries', 0)} tests all."
            )
            self.split = replace(self.split, queries=self.queries.sample(max_queries))
        self.train, self.ids = self.split.train, self.whole.dataset.ids
        # What is ranked: "concept" or "video", and the name of its column of ids.
        self.by, self.id_column = target.by, f"{target.by}_id"
        self.task = Task(self.train, split, trust_undated, (target,))
        self.folder = os.fspath(data) if isinstance(data, str | os.PathLike) else "DATA"
        # For the command that a report shows.
        self.command_options = {
            "--split": split,
            "--by": target.by != CONCEPTS.by and target.by,
            "--other-courses": target.other_courses,
            "--trust-undated": trust_undated,
            "--cutoff": None if self.split.cutoff is None else self.split.cutoff.isoformat(),
            "--max-queries": max_queries if is_sampled or max_queries != MAX_QUERIES else None,
            "--activity": activity,
            "--dates": dates,
            "--encoding": encoding,
        }
        for note in self.notes:
            warn(note)
        for table in self.split.left_out:
            keep = parameter("trust_undated", True)
            warn(f"Leaving out {table}, which has no time to cut at. {keep} keeps it.")

    def note(self, text: str) -> None:
        """Tell the user once, and the report's reader."""
        if text not in self.notes:
            self.notes.append(text)
            warn(text)

    def _default_split(self, cutoff: Cutoff, target: Target, trust_undated: bool) -> str:
        """Choose replay, in which no model learns from the future, wherever the data allows it."""
        cause = why_not_replay(self.whole, target, trust_undated) if cutoff is None else None
        if cause is None:
            return "replay"
        self.notes.append(
            f"The split is last and not replay, since {cause}. So a model may learn from other "
            "learners' later activity."
        )
        return "last"

    @property
    def queries(self) -> HeldOutQueries:
        return self.split.queries

    @property
    def target(self) -> Target:
        return self.queries.target

    def lacking(self, metapath: str) -> str | None:
        """Why the training rows have no instance of the metapath; None if they have one."""
        cause = metapaths.lacking(self.train, metapath)
        if cause and (of_whole := metapaths.lacking(self.whole, metapath)):
            return of_whole
        if cause and self.split.left_out:
            return (
                f"it needs {' or '.join(self.split.left_out)}, which has no time to cut at and is "
                f"left out. {parameter('trust_undated', True)} keeps it"
            )
        return cause

    def leaving(self) -> "EvaluationProtocol | None":
        """The same split with only the positives outside a learner's courses, if it has any."""
        if self.target.other_courses or not self.target.course_columns(self.train).nnz:
            return None
        queries = self.queries.leaving(self.train)
        if not len(queries):
            return None
        narrowed = copy.copy(self)
        narrowed.split = replace(self.split, queries=queries)
        narrowed.task = replace(self.task, targets=(self.target, queries.target))
        for derived in ("test_set", "query_ids", "history_lengths"):
            vars(narrowed).pop(derived, None)
        return narrowed

    @cached_property
    def test_set(self) -> EvaluationSet:
        test_set = EvaluationSet(self.train, self.queries, _NEGATIVES_SEED)
        # A slice's shortfall would be taken for that of the whole split.
        is_whole = self.target == self.task.targets[0]
        if is_whole and (shortfall := too_few_negatives_note(test_set)):
            warn(shortfall)
        return test_set

    @cached_property
    def fingerprint(self) -> str:
        return self.whole.dataset.fingerprint()

    @cached_property
    def query_ids(self) -> pd.Index:
        """Ids such as `last-3fa2-17`, which no other split shares, so scores cannot be mixed up."""
        positives = self.queries.positives
        held = np.concatenate([self.queries.learner, positives.indptr, positives.indices])
        # A model that was given the undated tables may have read the answers in them.
        trusted = b"undated" * self.task.trust_undated
        tag = hashlib.sha256(held.astype("<i8").tobytes() + trusted).hexdigest()[:4]
        return f"{self.split.kind}-{tag}-" + pd.RangeIndex(1, len(self.queries) + 1).astype("str")

    @cached_property
    def history_lengths(self) -> np.ndarray:
        """How many concepts each query's history has met, or how many videos it has watched."""
        met = (self.target.met(self.train, block) for block in self._history_blocks())
        return np.concatenate([np.diff(cells.indptr) for cells in met])

    def ruled_out(self) -> sparse.csr_array:
        """(queries, columns): what is neither a positive nor a negative of each query."""
        blocks = (self.target.ruled_out(self.train, block) for block in self._history_blocks())
        return sparse.vstack(list(blocks), "csr")

    def _history_blocks(self) -> Iterator[Histories]:
        return (block for _, block in self.queries.blocks(block_size(self.train, self.target)))

    def id_table(self, query: np.ndarray, column: np.ndarray) -> pd.DataFrame:
        """Turn pairs of query and column indices into query_id, user_id and `id_column`."""
        columns = {
            "query_id": (query, self.query_ids),
            "user_id": (self.queries.learner[query], self.ids["learner"]),
            self.id_column: (column, self.ids[self.by]),
        }
        cells = pd.DataFrame({name: ids.array.take(at) for name, (at, ids) in columns.items()})
        return made_from(cells, *self.input_files)


def _check_target(network: Network, target: Target) -> None:
    if target.by == "video":
        network.dataset.require("views", purpose=parameter("by", "video"))
    if target.other_courses and not target.course_columns(network).nnz:
        raise InputError(
            f"{parameter('other_courses', True)} needs to know which {target.by}s each course "
            "has. Add a course_videos table."
        )


def _without_inferred_prerequisites(dataset: Dataset) -> Dataset:
    """Drop the rows that have a confidence, since held-out activity helped to infer them."""
    rows = dataset.tables.get("prerequisites")
    if rows is None or "confidence" not in rows:
        return dataset
    is_inferred = rows["confidence"].notna().to_numpy()
    warn(
        f"Leaving out {counted(int(is_inferred.sum()), 'inferred prerequisite')}, which may come "
        f"from held-out activity. {parameter('trust_undated', True)} keeps them."
    )
    return dataset.keep({"prerequisites": ~is_inferred})


def too_few_negatives_note(test_set: EvaluationSet) -> str:
    """Say how many positives have too few negatives; return an empty text if none has."""
    counts = np.count_nonzero(test_set.negatives >= 0, axis=1)
    short = int(np.count_nonzero(counts < SAMPLED_NEGATIVES))
    if not short:
        return ""
    return (
        f"Fewer than {SAMPLED_NEGATIVES} negatives exist for {counted(short, 'positive')} "
        f"(as few as {counts.min()}), so all that exist are used."
    )
