"""What can truly be said of the rows of some lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ackrec.recommending.reasons.course_order import NEXT, PLACES, RESUME, SKIPPED
from ackrec.recommending.reasons.facts import Facts
from ackrec.recommending.reasons.links import met_most_lately, strongest
from ackrec.recommending.reasons.other_learners import OtherLearners, share_a_learner
from ackrec.recommending.reasons.own_wording import OwnTemplate
from ackrec.recommending.videos import add_by_item
from data_pipeline.graph.histories import Histories
from data_pipeline.graph.timeline import Timeline

_ITEMS_TRIED = 8  # the latest of a history, if the model's own item bears no claim out


@dataclass(frozen=True)
class Offers:
    """What some rows show. Each array has one entry per row, and a missing index is -1."""

    histories: Histories
    query: np.ndarray
    concept: np.ndarray
    video: np.ndarray
    course: np.ndarray
    origin: np.ndarray  # the item of the history that the model drew on most
    by_video: bool
    available: np.ndarray | None  # (slots,)
    taken: np.ndarray  # (queries, courses): above zero if taken, and more if lately


class Claims:
    """Holds the rows' sentences. A claim is a method that settles the rows of which it is true."""

    def __init__(self, facts: Facts, offers: Offers) -> None:
        self._facts, self.offers, self._network = facts, offers, facts.network
        self._others: OtherLearners = facts.of_videos if offers.by_video else facts.of_concepts
        self._taken = offers.taken
        self._column = offers.video if offers.by_video else offers.concept
        self.sentences: list[str | OwnTemplate] = []  # a string is a key of the catalogue
        # For each row: its sentence's place in `sentences`, and the item and courses that it names.
        self.sentence, self.item, self.course, self.other = np.full((4, len(offers.query)), -1)

    def unsettled(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.sentence[rows] < 0]

    def settle(
        self,
        rows: np.ndarray,
        key: str | OwnTemplate,
        item: np.ndarray | int = -1,
        course: np.ndarray | int = -1,
    ) -> None:
        """Give the rows a sentence."""
        if key not in self.sentences:
            self.sentences.append(key)
        self.sentence[rows], self.item[rows], self.course[rows] = (
            self.sentences.index(key),
            item,
            course,
        )

    def _places(self, rows: np.ndarray) -> np.ndarray:
        """(2, rows): where each video lies in its course, and compared with which watched one."""
        offers = self.offers
        shown = offers.query[rows], offers.video[rows], offers.course[rows]
        return self._facts.course_order.place(offers.histories.activity, *shown, offers.available)

    def own_course_of(self, rows: np.ndarray, item: np.ndarray) -> np.ndarray:
        """Of each item's courses, the one that the row's learner was in last; else -1."""
        return strongest(self._facts.titles.item_courses, item, self._taken, self._query(rows))

    def place_in_course(self, rows: np.ndarray) -> None:
        place, item = self._places(rows)
        place[(place == SKIPPED) & self._shows_unviewed(rows)] = -1
        for number, key in enumerate(PLACES):
            if len(holds := (place == number).nonzero()[0]):
                self.settle(rows[holds], key, item[holds], self.offers.course[rows[holds]])

    def taking(self, rows: np.ndarray, key: str = "taking") -> None:
        rows = rows[self.offers.course[rows] >= 0]
        histories, courses = self.offers.histories, self._network.courses
        query, course = self._query(rows), self.offers.course[rows]
        is_enrolled = self._enrolled[query, course]
        pairs = histories.learner[query].astype(np.int64) * courses + course
        withdrawals = self._facts.withdrawals
        holds = is_enrolled & (withdrawals[withdrawals.searchsorted(pairs)] != pairs)
        self.settle(rows[holds], key, course=course[holds])

    def begun(self, rows: np.ndarray) -> None:
        rows = rows[self.offers.course[rows] >= 0]
        course = self.offers.course[rows]
        holds = self._begun[self._query(rows), course] > 0
        self.settle(rows[holds], "begun", course=course[holds])

    def went_on(self, rows: np.ndarray) -> None:
        self._of_an_item(rows[~self._shows_unviewed(rows)], "went_on", self._others.went_on)

    def together(self, rows: np.ndarray) -> None:
        self._of_an_item(rows[~self._shows_unviewed(rows)], "together", self._others.studied_both)

    def went_on_from_course(self, rows: np.ndarray) -> None:
        rows, came_from = rows[~self._shows_unviewed(rows)], self._others.came_from_courses
        course = strongest(came_from, self._column[rows], self._taken, self._query(rows))
        self.settle(rows[course >= 0], "went_on_from_course", course=course[course >= 0])

    def builds_on(self, rows: np.ndarray) -> None:
        self._of_a_met_concept(rows, "builds_on", self._facts.needs, self.offers.concept)

    def prepares_for(self, rows: np.ndarray) -> None:
        self._of_a_met_concept(rows, "prepares_for", self._facts.needed_by, self.offers.concept)

    def related(self, rows: np.ndarray) -> None:
        links = self._network.relation("K", "K")
        self._of_a_met_concept(rows, "related", links, self.offers.concept)

    def same_concept(self, rows: np.ndarray) -> None:
        if self.offers.by_video:
            teaches = self._network.relation("V", "K")
            self._of_a_met_concept(rows, "same_concept", teaches, self.offers.video)

    def same_teacher(self, rows: np.ndarray) -> None:
        relation, query, offered = self._network.relation, self._query(rows), self.offers.course
        teachers = relation("C", "T")
        teacher = strongest(teachers, offered[rows], self._taken @ teachers, query)
        course = strongest(relation("T", "C"), teacher, self._taken, query)
        holds = (course >= 0) & (course != offered[rows])
        self.settle(rows[holds], "same_teacher", course=course[holds])
        self.other[rows[holds]] = offered[rows[holds]]

    def course_teaches(self, rows: np.ndarray) -> None:
        teaches = self._network.relation("C", "K")
        self._of_a_met_concept(rows, "course_teaches", teaches, self.offers.course)
        settled = rows[self.sentence[rows] >= 0]
        self.course[settled] = self.offers.course[settled]

    def same_learners(self, rows: np.ndarray) -> None:
        # In a course of their own, the learner could be the only one whom the two share.
        rows = self._outside_own_courses(rows)
        course = self.own_course_of(rows, self.offers.origin[rows])
        unnamed = rows[course < 0]
        course[course < 0] = self.own_course_of(unnamed, self._latest(unnamed, 1))
        rows, course = rows[course >= 0], course[course >= 0]
        holds = share_a_learner(self._network, course, self.offers.course[rows])
        self.settle(rows[holds], "same_learners", course=course[holds])
        self.other[rows[holds]] = self.offers.course[rows[holds]]

    def popular(self, rows: np.ndarray) -> None:
        rows = self._popular_among(rows)
        self.settle(rows, "popular")
        rows = self._outside_own_courses(rows)
        self.settle(rows, "popular_from_course", course=self.offers.course[rows])

    def studied(self, rows: np.ndarray) -> None:
        self.settle(rows[self._others.learners[self._column[rows]] > 0], "studied")

    def in_course(self, rows: np.ndarray) -> None:
        rows = rows[self.offers.course[rows] >= 0]
        self.settle(rows, "in_course", course=self.offers.course[rows])

    def unstudied(self, rows: np.ndarray) -> None:
        self.settle(rows, "unstudied")

    def starter(self, rows: np.ndarray) -> None:
        """Settle every row, with a sentence which says that the list is a starter list."""
        self.taking(rows, "starter_course")
        rows = self.unsettled(rows)
        self.settle(rows[self._others.is_first[self._column[rows]]], "starter_first")
        self.settle(self._popular_among(self.unsettled(rows)), "starter_popular")
        self.settle(self.unsettled(rows), "starter")

    def own_wording(
        self, rows: np.ndarray, templates: list[OwnTemplate], item: np.ndarray, course: np.ndarray
    ) -> None:
        """Give each row the first of a custom source's templates whose fields are all known."""
        place, previous = self._places(rows)
        is_next = np.isin(place, (NEXT, RESUME)) & (previous == item)
        is_known = {"item": item >= 0, "course": course >= 0, "previous": is_next}
        for template in templates:
            fits = self.sentence[rows] < 0
            for field in template.fields:
                fits &= is_known[field]
            named = course[fits] if "course" in template.fields else -1
            self.settle(rows[fits], template, item[fits], named)

    def _shows_unviewed(self, rows: np.ndarray) -> np.ndarray:
        """Whether each row's video is one that nobody is known to have viewed.

        Logs may hold no view of a page, so the learner may have read it. And "this" would be
        taken for the page, though others met its concept elsewhere.
        """
        return self._facts.is_unviewed[self.offers.video[rows]]

    def _popular_among(self, rows: np.ndarray) -> np.ndarray:
        return rows[self._others.is_popular[self._column[rows]]]

    def _outside_own_courses(self, rows: np.ndarray) -> np.ndarray:
        rows = rows[self.offers.course[rows] >= 0]
        return rows[self._taken[self._query(rows), self.offers.course[rows]] == 0]

    def _query(self, rows: np.ndarray) -> np.ndarray:
        return self.offers.query[rows]

    def _of_an_item(
        self, rows: np.ndarray, key: str, holds_of: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        """Name the model's own item if the claim holds of it, and else the latest that fits."""
        for back in range(_ITEMS_TRIED + 1):
            rows = self.unsettled(rows)
            if not len(rows):
                return
            item = self._latest(rows, back) if back else self.offers.origin[rows]
            tried, item = rows[item >= 0], item[item >= 0]
            if len(tried):
                holds = holds_of(item, self._column[tried])
                self.settle(tried[holds], key, item[holds])

    def _latest(self, rows: np.ndarray, back: int) -> np.ndarray:
        """The nameable item that is `back` from the end of each row's history, or -1."""
        activity, query = self._nameable_activity, self._query(rows)
        at = activity.offsets[query + 1] - back
        exists, item = at >= activity.offsets[query], np.full(len(rows), -1)
        item[exists] = activity.item[at[exists]]
        return item

    def _of_a_met_concept(
        self, rows: np.ndarray, key: str, links: sparse.csr_array, shown: np.ndarray
    ) -> None:
        """Name the concept, of those linked to what the row shows, that was met most lately."""
        if links.nnz:
            activity, taught = self.offers.histories.activity, self._facts.nameable_concepts
            met = met_most_lately(links, shown[rows], activity, taught, self._query(rows))
            self.settle(rows[met >= 0], key, self._network.item_of_concept(met[met >= 0]))

    @cached_property
    def _nameable_activity(self) -> Timeline:
        activity = self.offers.histories.activity
        return activity.without(~self._facts.is_nameable[activity.item])

    @cached_property
    def _begun(self) -> np.ndarray:
        """(queries, courses): above zero if watched in."""
        activity, views = self.offers.histories.activity, np.zeros_like(self._taken)
        add_by_item(views, activity, np.ones(len(activity.item)), self._network.item_courses)
        return views

    @cached_property
    def _enrolled(self) -> np.ndarray:
        """(queries, courses): whether enrolled."""
        enrollments = self.offers.histories.enrollments
        is_enrolled = np.zeros(self._taken.shape, bool)
        is_enrolled[enrollments.owner, enrollments.item] = True
        return is_enrolled
