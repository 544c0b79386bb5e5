"""Transition and co-occurrence counts: the sources' tables, and each concept's priors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from data_pipeline.base.messages import InputError
from data_pipeline.base.threads import in_threads
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import (
    binary,
    canonical,
    row_means,
    row_of,
    scale_rows,
    top_per_row,
)
from data_pipeline.graph.steps import Steps
from data_pipeline.graph.timeline import Timeline
from data_pipeline.graph.transitions import Transitions

_CELLS_PER_ROW = 100
_ROWS_PER_BLOCK = 512
# Pairs grow with the square of a moment, and a huge moment says little about order.
_ROWS_PER_MOMENT = 32
_LONGEST_GAP = 12  # in moments, of a transition
# Added to a row's sum, since a row built from few learners is weak evidence.
PSEUDO_COUNT = 3.0


class Priors(NamedTuple):
    """What is known of each concept whoever the learner is. All but the first are log counts."""

    is_met: np.ndarray  # by anyone
    learners: np.ndarray  # who met it
    met_recently: np.ndarray
    met_last: np.ndarray  # near the end of a history
    met_first: np.ndarray  # at the start of a history, or on changing course
    videos: np.ndarray  # that teach it


PRIORS = len(Priors._fields)


class Usage:
    """Some learners' activity, in the forms that tables are counted from."""

    def __init__(self, network: Network, activity: Timeline) -> None:
        self.network = network
        self.used = binary(activity.matrix(network.items))  # (learners, items)
        if activity is network.histories.activity:
            self.met, self.steps = network.relation("U", "K"), network.steps
        else:
            self.met = binary(self.used @ network.item_concepts)  # (learners, concepts)
            self.steps = Steps.of(activity, network.item_concepts)
        transitions = Transitions(activity, network.items, most_rows=_ROWS_PER_MOMENT)
        self._at_gap = list(in_threads(transitions.at_gap, range(1, _LONGEST_GAP + 1)))

    def transitions(self, decay: float, gaps: int) -> sparse.csr_array:
        """(items, items): how often one follows another within `gaps` moments, less if later."""
        weights = decay ** np.arange(gaps)
        return sum(
            pairs * float(weight) for pairs, weight in zip(self._at_gap, weights, strict=False)
        )

    @cached_property
    def switches(self) -> sparse.csr_array:
        """(courses, items): what learners went on to outside the course that they were in."""
        courses = self.network.item_courses
        pairs = canonical(self.transitions(decay=1.0, gaps=1))
        pairs.data *= courses[row_of(pairs)].multiply(courses[pairs.indices]).sum(axis=1) == 0
        return canonical(courses.T @ pairs)

    def concept_shares(
        self, to_items: sparse.csr_array, keep: int = _CELLS_PER_ROW
    ) -> sparse.csr_array:
        """Turn each row's counts of items into shares of concepts, and keep the largest."""
        return top_per_row(row_means(to_items, PSEUDO_COUNT) @ self.network.item_concepts, keep)


# Returns an (items, concepts) table with no negative cell.
CountTable = Callable[[Usage], sparse.csr_array]


def next_concepts(usage: Usage) -> sparse.csr_array:
    """What learners met right after each item."""
    return usage.concept_shares(usage.transitions(decay=0.3, gaps=5))


def later_concepts(usage: Usage) -> sparse.csr_array:
    """What learners met soon after each item."""
    return usage.concept_shares(usage.transitions(decay=0.85, gaps=_LONGEST_GAP))


def cooccurrence(usage: Usage) -> sparse.csr_array:
    """What each item's learners also met, less for popular concepts and for busy learners."""
    learners = usage.met.sum(axis=0)
    rarity = sparse.diags_array(np.sqrt(learners.max(initial=1) / (learners + PSEUDO_COUNT)))
    weighted = scale_rows(usage.used, np.maximum(usage.met.sum(axis=1), 1) ** -0.5)
    users, targets = row_means(weighted.T, PSEUDO_COUNT / 3), canonical(usage.met @ rarity)
    return pruned_product(users, targets, _CELLS_PER_ROW)


def pruned_product(left: sparse.csr_array, right: sparse.csr_array, keep: int) -> sparse.csr_array:
    """The largest cells of each row of a product, which is never held whole."""

    def block(row: int) -> sparse.csr_array:
        return top_per_row(left[row : row + _ROWS_PER_BLOCK] @ right, keep)

    return sparse.vstack([*in_threads(block, range(0, max(left.shape[0], 1), _ROWS_PER_BLOCK))])


def course_switches(usage: Usage) -> sparse.csr_array:
    """What learners met on leaving each item's courses."""
    of_courses = usage.concept_shares(usage.switches, _CELLS_PER_ROW // 2)
    return row_means(usage.network.item_courses) @ of_courses


def nothing(usage: Usage) -> sparse.csr_array:
    """An empty table."""
    return sparse.csr_array((usage.network.items, usage.network.concepts))


def dependent_concepts(usage: Usage) -> sparse.csr_array:
    """The concepts that have each item's concepts as prerequisites."""
    return row_means(usage.network.item_concepts @ usage.network.dataset.counts("prerequisites"))


def linked_concepts(usage: Usage) -> sparse.csr_array:
    """The concepts that are linked to each item's concepts, or are their prerequisites."""
    network = usage.network
    links = binary(network.relation("K", "K") > network.dataset.counts("prerequisites"))
    return row_means(network.item_concepts @ links)


@dataclass(frozen=True)
class Counts:
    """All that the model takes from some learners' activity."""

    tables: sparse.csr_array  # (tables x items, concepts), one table below another
    priors: np.ndarray  # (concepts, PRIORS)
    met: sparse.csr_array  # (learners, concepts)
    watched: np.ndarray  # (items,) whether anyone used each


def count_activity(network: Network, activity: Timeline, tables: Sequence[CountTable]) -> Counts:
    """Count the tables and priors from `activity`, which need not be all of the network's."""
    usage = Usage(network, activity)
    pruned = [top_per_row(_checked_table(count, usage), _CELLS_PER_ROW) for count in tables]
    stacked = sparse.vstack([sparse.csr_array((0, network.concepts), dtype=np.float32), *pruned])
    switched_to = usage.switches.sum(axis=0) @ network.item_concepts
    priors = column_priors(network, usage.steps, usage.met, switched_to)
    return Counts(canonical(stacked), priors, usage.met, usage.used.sum(axis=0) > 0)


def count_among(
    network: Network, tables: Sequence[CountTable], is_counted: np.ndarray, is_hidden: np.ndarray
) -> Counts:
    """Count from the marked learners alone, as if nobody had used the hidden items."""
    activity = network.ordinary_activity.select(np.flatnonzero(is_counted))
    return count_activity(network, activity.without(is_hidden[activity.item]), tables)


def _checked_table(count: CountTable, usage: Usage) -> sparse.csr_array:
    """Count a source's table. The kernel would read past the end of one of another shape."""
    table, shape = count(usage), (usage.network.items, usage.network.concepts)
    if table.shape != shape or (table.data < 0).any():
        where = f"{count.__qualname__} in {count.__module__}"
        raise InputError(
            f"A source's table must be (items, concepts), here {shape}, with no negative cell. "
            f"{where} gives one of shape {table.shape}."
        )
    return table


def column_priors(
    network: Network, steps: Steps, met: sparse.csr_array, switched_to: np.ndarray
) -> np.ndarray:
    """(concepts, PRIORS), given what each learner `met`, and how many changed course to each."""

    def centred_log(counts: np.ndarray) -> np.ndarray:
        logs = np.log1p(counts)
        return (logs - logs.mean()) / 2

    learners = met.sum(axis=0)
    recency = np.zeros(len(steps))
    if network.clock == "timestamp" and len(steps):
        recency = (np.searchsorted(np.sort(steps.time), steps.time, "right") / len(steps)) ** 6
    priors = Priors(
        is_met=learners > 0,
        learners=centred_log(learners),
        met_recently=centred_log(recency @ steps.new),
        met_last=centred_log(0.7**steps.remaining @ steps.new),
        met_first=centred_log(switched_to + steps.first.sum(axis=0)),
        videos=centred_log(network.relation("K", "V").sum(axis=1)),
    )
    return np.column_stack(priors).astype(np.float32)
