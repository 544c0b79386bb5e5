"""Adding to plans the remaining parts of the units that they or their learners have begun."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ackrec.planning.units import Units, is_first
from ackrec.planning.wording import unit_reason
from ackrec.recommending.filters import CandidateFilter
from ackrec.recommending.main_concepts import has_cells, main_concepts
from ackrec.wording import Language
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.targets import VIDEOS
from data_pipeline.graph.timeline import run_starts


class Steps(NamedTuple):
    """One entry per step, by query and then in order. A missing index is -1."""

    query: np.ndarray
    concept: np.ndarray
    is_review: np.ndarray
    reason: np.ndarray
    video: np.ndarray
    course: np.ndarray
    slot: np.ndarray

    def take(self, rows: np.ndarray) -> "Steps":
        return Steps(*(field[rows] for field in self))


class PlanContext(NamedTuple):
    """What decides whether a part may join a learner's plan."""

    histories: Histories
    met: sparse.csr_array  # (queries, concepts)
    mastered: sparse.csr_array  # (queries, concepts)
    candidates: CandidateFilter
    affinity: np.ndarray  # from `CandidateFilter.affinity`
    barred: np.ndarray  # from `CandidateFilter.barred`
    needed: sparse.csr_array | None  # (queries, concepts): a goal, and what its route builds on
    language: Language


def with_parts(
    steps: Steps, units: Units, context: PlanContext, goal: int | None, most_steps: int | None
) -> Steps:
    """Add the open and unwatched parts of begun units, and cut each plan to `most_steps`.

    A unit that the learner is in the middle of comes first, and one that a step begins follows
    that step. Units that the learner has moved on from come last, or first on a route to a goal.
    """
    count, begun = len(steps.query), units.begun(context.histories.activity)
    resumed, is_resumed = _parts(begun.query, begun.slot, units, context)
    resumed_after = np.where(begun.is_current[is_resumed] | (goal is not None), -1, count)
    if context.needed is not None:
        carries = units.network.relation("V", "K")[resumed.video]
        is_needed = (carries * context.needed[resumed.query]).sum(axis=1) > 0
        resumed, resumed_after = resumed.take(is_needed), resumed_after[is_needed]
    step, slot = units.parts_after(np.where(steps.is_review, -1, steps.slot))
    following, is_following = _parts(steps.query[step], slot, units, context)

    joined = Steps(*map(np.concatenate, zip(steps, resumed, following, strict=True)))
    after = np.concatenate([np.arange(count), resumed_after, step[is_following]])
    order = np.lexsort((after, joined.query))
    joined, is_part = joined.take(order), order >= count
    # A video that is a part comes once. Only the goal and a review stay to name their concept.
    is_new = is_first(joined.query, joined.video)
    keys = (joined.query.astype(np.int64) << 32) + joined.video
    follows_part = np.isin(keys, keys[is_part & is_new])
    stays = ~is_part & (~follows_part | (joined.is_review > 0) | (joined.concept == goal))
    joined = joined.take(is_new | stays)
    if most_steps is None:
        return joined
    return joined.take(np.arange(len(joined.query)) - run_starts(joined.query) < most_steps)


def _parts(
    query: np.ndarray, slot: np.ndarray, units: Units, context: PlanContext
) -> tuple[Steps, np.ndarray]:
    """The steps for those of these parts that their learners may be offered, and which they are."""
    network, availability = units.network, context.candidates.availability
    video, course = network.syllabi.item[slot], network.syllabi.owner[slot]
    is_kept = availability.slot_is_open[slot] & (context.affinity[query, course] > -np.inf)
    is_kept &= ~has_cells(VIDEOS.met(network, context.histories), query, video)
    kept = np.flatnonzero(is_kept)
    excluded = context.candidates.excluded_concepts
    concept = main_concepts(network, query[kept], video[kept], context.met, excluded)
    kept, concept = kept[concept >= 0], concept[concept >= 0]
    is_left_out = context.barred[query[kept] % len(context.barred), concept]
    is_left_out |= has_cells(context.mastered, query[kept], concept)
    kept, concept = kept[~is_left_out], concept[~is_left_out]

    catalogue, language = availability.catalogue, context.language
    before = units.video_before(slot[kept]).tolist()
    titles = {
        video: catalogue.reasons.titles.of(video, -1, language)
        for video in set(before)
        if video >= 0 and catalogue.offered[video]
    }
    worded = {video: unit_reason(titles.get(video), language) for video in set(before)}
    reason = np.array([worded[video] for video in before], object)
    is_review = np.zeros(len(kept), np.int32)
    return Steps(
        query[kept], concept, is_review, reason, video[kept], course[kept], slot[kept]
    ), kept
