"""Which concepts or videos a list may hold."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.queries import platform_positions
from ackrec.recommending.availability import Availability
from ackrec.recommending.catalogue import CourseCatalogue
from ackrec.recommending.models.base import MOST_QUERIES_PER_BLOCK
from ackrec.recommending.videos import add_by_item, courses_taken
from data_pipeline.base.messages import InputError, counted, first_few, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.network import Network
from data_pipeline.graph.targets import CONCEPTS, Target, own_courses
from data_pipeline.tables.dataset import Ids, id_index
from data_pipeline.tables.schema import Kind


@dataclass(frozen=True)
class CandidateFilter:
    """What a platform rules out. What the learner has met or watched is always ruled out."""

    availability: Availability
    target: Target
    courses: np.ndarray | None  # (courses + 1,) whether each is allowed; None allows all
    own_courses: bool
    excluded_concepts: np.ndarray  # the indices of those that the caller named
    excluded: np.ndarray  # the indices of the target's columns that no learner may get

    @property
    def key(self) -> Hashable:
        """A value that is equal for filters with the same effect."""
        courses = None if self.courses is None else self.courses.tobytes()
        named = self.excluded_concepts.tobytes()
        return self.availability, self.target, courses, self.own_courses, named

    @classmethod
    def of(
        cls,
        network: Network,
        courses: Ids | None = None,
        own_courses: bool = False,
        exclude: Ids | None = None,
        target: Target = CONCEPTS,
        availability: Availability | None = None,
    ) -> "CandidateFilter":
        """Check and index the filters of `Recommender.recommend`.

        With no `availability`, as in a study of the past, dates play no part.
        """
        availability = availability or Availability(CourseCatalogue(network), None)
        _check_answerable(network, target, courses, own_courses)
        ids, allowed, excluded = network.dataset.ids, None, availability.closed(target.by)
        if courses is not None:
            named, unknown = _indices(ids["course"], courses, "course")
            if unknown:
                raise InputError(
                    f"{parameter('courses')}: the model has no course {first_few(unknown)}. "
                    f"Give a course_id, such as {first_few(ids['course'][:3])}."
                )
            allowed = np.bincount(named, minlength=network.courses + 1) > 0
            excluded = np.flatnonzero(allowed @ availability.by_course(target.by) == 0)
        concepts = np.zeros(0, np.intp)
        if exclude is not None:
            concepts, unknown = _indices(ids["concept"], exclude, "concept")
            if unknown:
                warn(
                    f"The model does not know {counted(len(unknown), 'concept')} to exclude "
                    f"({first_few(unknown)}). Check that each is a concept_id."
                )
            columns = concepts if target.by == "concept" else _carrying_only(network, concepts)
            excluded = np.union1d(excluded, columns)
        return cls(availability, target, allowed, own_courses, concepts, excluded)

    def apply(self, scores: np.ndarray, histories: Histories, affinity: np.ndarray) -> None:
        """Set what is ruled out to minus infinity, given the histories' `affinity`."""
        network, activity = self.availability.network, histories.activity
        never = np.full(len(activity.item), -np.inf)
        add_by_item(scores, activity, never, self.target.item_columns(network))
        scores[:, self.excluded] = -np.inf
        if self.own_courses or self.target.other_courses:
            scores[self.barred(histories, affinity)] = -np.inf

    def barred(self, histories: Histories, affinity: np.ndarray) -> np.ndarray:
        """(queries or 1, columns): what is closed or filtered out, whether it was met or not."""
        network = self.availability.network
        is_barred = np.zeros((1, self.target.columns(network)), bool)
        is_barred[:, self.excluded] = True
        if self.own_courses:
            return is_barred | ~self._on_offer(affinity)
        if self.target.other_courses:
            own = own_courses(network, histories) @ self.target.course_columns(network)
            return is_barred | (own.toarray() > 0)
        return is_barred

    def affinity(self, taken: np.ndarray) -> np.ndarray:
        """(queries, courses + 1): `courses_taken`, with minus infinity for a course ruled out."""
        affinity = np.zeros((taken.shape[0], taken.shape[1] + 1), np.float32)
        affinity[:, :-1] = taken
        if self.own_courses:
            affinity[affinity == 0] = -np.inf
        if self.target.other_courses:
            affinity[affinity > 0] = -np.inf
        if self.courses is not None:
            affinity[:, ~self.courses] = -np.inf
        return affinity

    def why_empty(self, courses: np.ndarray) -> str:
        """Why a learner has no rows from the (courses + 1,) marked courses."""
        availability, by = self.availability, self.target.by
        opening = availability.next_opening(courses)
        used = "concept is met" if by == "concept" else "video is watched"
        if (courses @ availability.by_course(by)).any():
            if opening is not None:
                return f"every open {used} or filtered out, and more opens on {_shown(opening)}"
            is_all_open = not len(availability.closed(by))
            return f"every {'' if is_all_open else 'open '}{used} or filtered out"
        if self.target.other_courses and self.courses is None and not courses[:-1].any():
            return "there is no course outside their own"
        where = " outside their own courses" if self.target.other_courses else ""
        if opening is not None:
            return f"nothing is available{where} yet, and the next part opens on {_shown(opening)}"
        if (closing := availability.last_closing(courses)) is not None:
            return f"nothing is available{where}, as the last open part closed on {_shown(closing)}"
        if not courses[:-1].any() and availability.network.courses:
            return "no course passes the filters"
        return f"nothing is available{where}, as no resource is offered"

    def _on_offer(self, affinity: np.ndarray) -> np.ndarray:
        allowed = sparse.csr_array((affinity > -np.inf).astype(np.float32))
        return (allowed @ self.availability.by_course(self.target.by)).toarray() > 0


def empty_notes(
    result: str, histories: Histories, lengths: np.ndarray, candidates: CandidateFilter
) -> dict[str, np.ndarray]:
    """Why a `result`, such as "list", has no rows: each note, with a mask of its learners."""
    notes: dict[str, np.ndarray] = {}
    cause_of: dict[bytes, str] = {}
    empty = np.flatnonzero(lengths == 0)
    for start in range(0, len(empty), MOST_QUERIES_PER_BLOCK):
        queries = empty[start : start + MOST_QUERIES_PER_BLOCK]
        taken = courses_taken(candidates.availability.network, histories.select(queries))
        allowed = candidates.affinity(taken) > -np.inf
        for query, courses in zip(queries, allowed, strict=True):
            if (key := np.packbits(courses).tobytes()) not in cause_of:
                cause_of[key] = candidates.why_empty(courses)
            note = f"The {result} is empty for {{learners}}: {cause_of[key]}."
            if note not in notes:
                notes[note] = np.zeros(len(lengths), bool)
            notes[note][query] = True
    return notes


def _check_answerable(network: Network, target: Target, courses: Ids | None, own: bool) -> None:
    if own and target.other_courses:
        raise InputError(
            f"{parameter('own_courses')} and {parameter('other_courses')} leave nothing to list. "
            "Give one of them."
        )
    if not target.columns(network):
        raise InputError(
            f"{parameter('by', 'video')}: the model knows no video. Train it with a views table."
        )
    given = {
        "courses": courses is not None,
        "own_courses": own,
        "other_courses": target.other_courses,
    }
    if any(given.values()) and not target.course_columns(network).nnz:
        tables = "course_videos" + (" or course_concepts" if target.by == "concept" else "")
        raise InputError(
            f"{parameter(max(given, key=given.__getitem__))}: the model does not know which "
            f"{target.by}s a course teaches, so it cannot filter by course. Train it with a "
            f"{tables} table."
        )


def _indices(known: pd.Index, given: Ids, kind: Kind) -> tuple[np.ndarray, list[str]]:
    """The sorted indices of the given ids, and those of the ids that are not known."""
    named = id_index(given)
    places = platform_positions(known, named, kind)
    return np.unique(places[places >= 0]), named[places < 0].sort_values().tolist()


def _carrying_only(network: Network, concepts: np.ndarray) -> np.ndarray:
    """The videos that carry some of these concepts, and no other."""
    carries = network.relation("V", "K")
    among = carries @ np.bincount(concepts, minlength=network.concepts)
    return np.flatnonzero((among > 0) & (among == np.diff(carries.indptr)))


def _shown(time: int) -> str:
    text = str(np.datetime64(time, "us").astype("datetime64[m]"))
    return text.replace("T", " at ").removesuffix(" at 00:00") + " (UTC)"
