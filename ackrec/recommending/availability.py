"""Which courses, videos and concepts are open at a time."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ackrec.recommending.catalogue import ALWAYS, CourseCatalogue
from ackrec.recommending.videos import Places, VideoChooser
from data_pipeline.graph.relations import binary, row_of
from data_pipeline.graph.targets import By

_PERIODS_KEPT = 8


class Availability:
    """What may be recommended from a time on, until something opens or closes.

    With no time, dates play no part. Where an array is over courses + 1, the last is always open
    and holds what is in no course.

    Attributes:
        slot_is_open: For each row of `network.syllabi`, whether its video is on offer there.
        places: Each video that is on offer, in each course where it is.
    """

    def __init__(self, catalogue: CourseCatalogue, start: int | None) -> None:
        self.catalogue, self.start, self.network = catalogue, start, catalogue.network
        syllabi = self.network.syllabi
        self.slot_is_open = self._is_within(*catalogue.slot_dates) & catalogue.offered[syllabi.item]
        slot = np.flatnonzero(self.slot_is_open)
        in_no_course = np.setdiff1d(np.flatnonzero(catalogue.offered), syllabi.item)
        nowhere = np.full(len(in_no_course), -1)
        self.places = Places(
            np.concatenate([syllabi.item[slot], in_no_course]),
            np.concatenate([syllabi.owner[slot], nowhere]),
            np.concatenate([slot, nowhere]),
        )
        self._closed: dict[By, np.ndarray] = {}

    def by_course(self, by: By) -> sparse.csr_array:
        """(courses + 1, concepts or videos), one where it is on offer in the course."""
        return self._course_concepts if by == "concept" else self._course_videos

    def closed(self, by: By) -> np.ndarray:
        """The indices of the concepts or videos that are on offer nowhere."""
        if by not in self._closed:
            self._closed[by] = np.flatnonzero(self.by_course(by).sum(axis=0) == 0)
        return self._closed[by]

    def chooser(self, by: By) -> VideoChooser:
        """Chooses among the places on offer, for a list of concepts or of videos."""
        return self._concept_chooser if by == "concept" else self._video_chooser

    def titles_and_links(self, places: Places, concept: np.ndarray) -> dict[str, Any]:
        """The columns `title` and `url`. A concept with no video links to its first question."""
        columns = self.catalogue.titles_and_links(places)
        rows = np.flatnonzero((places.video < 0) & (places.course >= 0))
        if len(rows) and len(links := self._question_links):
            pairs = places.course[rows].astype(np.int64) * self.network.concepts + concept[rows]
            found = links.index.get_indexer(pairs)
            rows, found = rows[found >= 0], found[found >= 0]
            columns["title"][rows] = self.catalogue.names["concept"][concept[rows]]
            columns["url"][rows] = links.to_numpy(object)[found]
        return columns

    def next_opening(self, courses: np.ndarray) -> int | None:
        """When something next opens in the (courses + 1,) marked courses."""
        opens, closes = self._dates_in(courses)
        coming = opens[(opens < closes) & ~self._has_passed(opens)]
        return int(coming.min()) if self.start is not None and len(coming) else None

    def last_closing(self, courses: np.ndarray) -> int | None:
        """When something last closed in the (courses + 1,) marked courses."""
        closes = self._dates_in(courses)[1]
        past = closes[self._has_passed(closes)]
        return int(past.max()) if len(past) else None

    def _has_passed(self, times: np.ndarray) -> np.ndarray:
        return times <= (ALWAYS if self.start is None else self.start)

    def _is_within(self, opens: np.ndarray, closes: np.ndarray) -> np.ndarray:
        return (self._has_passed(opens) & ~self._has_passed(closes)) | (self.start is None)

    def _dates_in(self, courses: np.ndarray) -> list[np.ndarray]:
        """When the marked courses' offered videos open and close, or a course that has none."""
        catalogue, syllabi = self.catalogue, self.network.syllabi
        slots = courses[syllabi.owner] & catalogue.offered[syllabi.item]
        has_no_video = courses[:-1] & (syllabi.lengths == 0)
        dates = zip(catalogue.slot_dates, catalogue.course_dates, strict=True)
        return [np.concatenate([own[slots], whole[has_no_video]]) for own, whole in dates]

    @cached_property
    def _course_videos(self) -> sparse.csr_array:
        shape = self.network.courses + 1, self.network.videos
        cells = self.places.course % shape[0], self.places.video
        return binary(sparse.csr_array((np.ones(len(cells[0])), cells), shape=shape))

    @cached_property
    def _question_is_open(self) -> np.ndarray:
        questions = self.catalogue.questions
        return self._is_within(*questions.dates) & questions.offered

    def _tested(self, is_counted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each marked entry of the catalogue's `questions`, beside each concept that it tests."""
        entries, dataset = np.flatnonzero(is_counted), self.network.dataset
        tests = dataset.counts("question_concepts")[self.catalogue.questions.question[entries]]
        return entries[row_of(tests)], tests.indices

    def _tested_in_courses(self, is_counted: np.ndarray) -> sparse.csr_array:
        entry, concept = self._tested(is_counted)
        cells = np.ones(len(entry)), (self.catalogue.questions.course[entry], concept)
        return binary(sparse.csr_array(cells, shape=(self.network.courses, self.network.concepts)))

    @cached_property
    def _open_questions(self) -> sparse.csr_array:
        """(courses, concepts): one where an open question of the course tests the concept."""
        return self._tested_in_courses(self._question_is_open)

    @cached_property
    def _shut_questions(self) -> sparse.csr_array:
        """(courses, concepts): one where the course tests the concept, but in no open question."""
        return binary(self._tested_in_courses(~self._question_is_open) > self._open_questions)

    @cached_property
    def _question_links(self) -> pd.Series:
        """The link of the first open question, by course x concepts + concept."""
        questions = self.catalogue.questions
        entry, concept = self._tested(self._question_is_open & (questions.url != ""))
        pairs = questions.course[entry].astype(np.int64) * self.network.concepts + concept
        links = pd.Series(questions.url[entry], pairs)
        return links[~links.index.duplicated()]

    @cached_property
    def _listed_concepts(self) -> sparse.csr_array:
        """(courses, concepts): each open course that lists a concept and has no video for it.

        A concept whose videos are all closed is on offer in none. Nor is one on offer in a course
        whose questions on it are all closed.
        """
        relation = self.network.relation
        carries = relation("V", "K")
        only_listed = relation("C", "K") - binary(relation("C", "V") @ carries)
        has_open_video = self._course_videos.sum(axis=0) @ carries > 0
        is_allowed = has_open_video | (carries.sum(axis=0) == 0)
        is_open = self._is_within(*self.catalogue.course_dates)
        listed = binary(only_listed > self._shut_questions).tocoo()
        listed.data = listed.data * is_open[listed.row] * is_allowed[listed.col]
        return binary(listed)

    @cached_property
    def _course_concepts(self) -> sparse.csr_array:
        carries = self.network.relation("V", "K")
        is_unplaced = carries.sum(axis=0) + self.network.relation("C", "K").sum(axis=0) == 0
        has_open_question = self._open_questions.sum(axis=0) > 0
        is_unplaced &= has_open_question | (self._shut_questions.sum(axis=0) == 0)
        # With no course, a question's stand-in would be a row with no title and no link.
        dataset = self.network.dataset
        is_unplaced &= ~dataset.ids["concept"].isin(dataset.stand_ins("question")["concept_id"])
        unplaced = sparse.csr_array(is_unplaced[None].astype(np.float32))
        listed = sparse.vstack([self._listed_concepts, unplaced])
        return binary(self._course_videos @ carries + listed)

    @cached_property
    def _concept_chooser(self) -> VideoChooser:
        return VideoChooser.for_concepts(self.network, self.places, self._listed_concepts)

    @cached_property
    def _video_chooser(self) -> VideoChooser:
        return VideoChooser.for_videos(self.network, self.places)


class Schedule:
    """A catalogue's availability over time."""

    def __init__(self, catalogue: CourseCatalogue) -> None:
        self.catalogue = catalogue
        dates = [np.array([ALWAYS]), *catalogue.course_dates, *catalogue.slot_dates]
        self._changes = np.unique(np.concatenate([*dates, *catalogue.questions.dates]))
        self._periods: dict[int, Availability] = {}

    def at(self, time: int) -> Availability:
        """What is open at a time. Times with no opening or closing between them share one."""
        start = int(self._changes[self._changes.searchsorted(time, "right") - 1])
        if (period := self._periods.get(start)) is None:
            if len(self._periods) >= _PERIODS_KEPT:
                self._periods = {}
            period = self._periods[start] = Availability(self.catalogue, start)
        return period
